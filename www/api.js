/** The entry point of recompute-tax.mjs: the functions of the command, with the wasm inside. */

import * as wasm from "#wasm-bindings";
import { fromBase64 } from "./host/base64.js";

await wasm.default({ module_or_path: await WebAssembly.compile(fromBase64(WASM_BASE64)) });

/**
 * JSON.stringify would write NaN as null, which means "unknown". As text, it is refused by name.
 * @param {string} _key
 * @param {unknown} value
 */
const keepNonFinite = (_key, value) => (typeof value === "number" && !Number.isFinite(value) ? String(value) : value);

/** @param {unknown} input */
function bytesOf(input) {
  if (input instanceof Uint8Array) return input;
  if (input instanceof ArrayBuffer) return new Uint8Array(input);
  return new TextEncoder().encode(typeof input === "string" ? input : (JSON.stringify(input, keepNonFinite) ?? ""));
}

/** @param {unknown} record */
export const check = (record) => wasm.check(bytesOf(record));

/**
 * One of the wasm's functions on a run, which is one file or a list of named ones, with keys that override them.
 * @param {(names: string[], contents: Uint8Array[], keys: Uint8Array) => unknown} answer
 */
const onRun =
  (answer) =>
  (/** @type {unknown} */ run, /** @type {unknown} */ keys = {}) => {
    const isList = Array.isArray(run) && run.every((file) => typeof file?.name === "string" && "content" in file);
    const files = isList ? run : [{ name: "the input", content: run }];
    return answer(
      files.map((file) => file.name),
      files.map((file) => bytesOf(file.content)),
      // Array's map passes an index here.
      bytesOf(typeof keys === "number" ? {} : keys),
    );
  };

export const load = onRun(wasm.load);
export const estimate = onRun(wasm.estimate);
export const plan = onRun(wasm.plan);
export const diagnose = onRun(wasm.diagnose);
