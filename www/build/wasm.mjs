/** Makes the wasm and its JavaScript glue as small as they will go. */

import { execFile } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { promisify } from "node:util";
import { withBarePanics, withoutExports } from "./trim.mjs";

/** What rustc emits by default. */
const FEATURES = [
  "bulk-memory",
  "multivalue",
  "mutable-globals",
  "nontrapping-float-to-int",
  "reference-types",
  "sign-ext",
].map((feature) => `--enable-${feature}`);

const PASSES = [
  // The first kilobyte is the far end of a megabyte of stack.
  "--low-memory-unused",
  "--zero-filled-memory",
  "-Oz",
  "-Oz",
  // Functions of one module resemble each other, and pack better side by side.
  "--reorder-functions-by-name",
  // Inlining large functions and merging similar ones save raw bytes, but break up the repeats that compression feeds on.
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
 * Writes the glue to `NAME.js`, and returns its path with the wasm.
 * @param {string} name
 * @param {string[]} unwanted The exports that this use of the wasm does without.
 */
export async function shrink(name, unwanted) {
  const [path, bindings] = [resolve(`${name}.wasm`), resolve(`${name}.js`)];
  const [original, glue] = [readFileSync("page_bg.wasm"), readFileSync("page.js", "utf8")];
  writeFileSync(path, withoutExports(withBarePanics(original), unwanted));
  const imports = WebAssembly.Module.imports(new WebAssembly.Module(original));
  const modules = [...new Set(imports.map(({ module }) => module))];
  // JavaScript snippets in the Rust source add modules, which the glue cannot merge.
  const rename = modules.length === 1;
  const options = [...FEATURES, ...PASSES, ...(rename ? [RENAME] : [])];
  const { stdout } = await promisify(execFile)("wasm-opt", [path, "--output", path, ...options]);
  writeFileSync(bindings, rename ? renameInGlue(glue, stdout, modules[0]) : glue);
  return { wasm: readFileSync(path), bindings };
}
