/** Makes the wasm and its JavaScript glue as small as they will go after gzip. */

import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";

/** What rustc emits by default. A stripped binary no longer says so itself. */
const FEATURES = [
  "bulk-memory",
  "multivalue",
  "mutable-globals",
  "nontrapping-float-to-int",
  "reference-types",
  "sign-ext",
].map((feature) => `--enable-${feature}`);

const PASSES = [
  "-Oz",
  // Inlining large functions and merging similar ones save raw bytes, but break up the repeats that gzip feeds on.
  "--one-caller-inline-max-function-size=16",
  "--skip-pass=merge-similar-functions",
  "--strip-debug",
  "--strip-producers",
  "--strip-target-features",
];

/** Renames the imports and exports, puts all imports in the module `a`, and prints `old => new` for each. */
const RENAME = "--minify-imports-and-exports-and-modules";

/**
 * Each import's name ends in a 16-digit hash that gzip cannot shrink, once in the wasm and once in the glue.
 * @param {string} glue
 * @param {string} log What `RENAME` printed.
 * @param {string} moduleName
 */
function renameInGlue(glue, log, moduleName) {
  const names = new Map([...log.matchAll(/^(\S+) => (\S+)$/gm)].map(([, from, to]) => [from, to]));
  return glue
    .replace(/(?<=\bwasm\.)\w+|(?<=^ +)__wb\w+(?=:)/gm, (name) => names.get(name) ?? name)
    .replace(`"${moduleName}":`, "a:");
}

/**
 * @param {string} wasmPath Rewritten in place.
 * @param {string} gluePath
 */
export function shrink(wasmPath, gluePath) {
  const glue = readFileSync(gluePath, "utf8");
  const imports = WebAssembly.Module.imports(new WebAssembly.Module(readFileSync(wasmPath)));
  const modules = [...new Set(imports.map(({ module }) => module))];
  // JavaScript snippets in the Rust source add modules, which the glue cannot merge.
  const rename = modules.length === 1;
  const options = [...FEATURES, ...PASSES, ...(rename ? [RENAME] : [])];
  const log = execFileSync("wasm-opt", [wasmPath, "--output", wasmPath, ...options], { encoding: "utf8" });
  return { wasm: readFileSync(wasmPath), glue: rename ? renameInGlue(glue, log, modules[0]) : glue };
}
