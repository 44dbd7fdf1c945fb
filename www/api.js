/** The entry point of recompute-tax.mjs: the functions of the command, with the wasm inside. */

import * as wasm from "#wasm-bindings";
import { fromBase64 } from "./host/base64.js";

wasm.initSync({ module: await WebAssembly.compile(fromBase64(WASM_BASE64)) });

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

/** @param {unknown} scenario */
export const estimate = (scenario) => wasm.estimate(bytesOf(scenario));

/** @param {unknown} scenario */
export const plan = (scenario) => wasm.plan(bytesOf(scenario));
