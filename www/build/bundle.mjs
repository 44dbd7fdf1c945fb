/** Bundles and minifies the files of www/. */

import { fileURLToPath } from "node:url";
import { build } from "esbuild";

/** @param {string} name */
export const source = (name) => fileURLToPath(new URL(`../${name}`, import.meta.url));

/**
 * @param {string} name A script or a style sheet in www/.
 * @param {object} [options]
 * @param {string} [options.bindings] The path that `#wasm-bindings` stands for.
 * @param {Record<string, unknown>} [options.constants] Values for the names in injected.d.ts.
 * @param {"esm" | "iife"} [options.format]
 */
export async function bundle(name, { bindings, constants = {}, format = "esm" } = {}) {
  const { outputFiles } = await build({
    entryPoints: [source(name)],
    alias: bindings ? { "#wasm-bindings": bindings } : {},
    define: Object.fromEntries(Object.entries(constants).map(([key, value]) => [key, JSON.stringify(value)])),
    format,
    bundle: true,
    minify: true,
    write: false,
    // The glue uses import.meta only to find a module that it is not given.
    logOverride: { "empty-import-meta": "silent" },
  });
  if (!outputFiles) throw new Error(`esbuild made nothing of ${name}`);
  return outputFiles[0].text.trimEnd();
}
