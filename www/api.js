/** The entry point of recompute-tax.mjs: the functions of the command, with the wasm inside. */

import { initSync } from "#wasm-bindings";
import { fromBase64 } from "./host/base64.js";

initSync({ module: await WebAssembly.compile(fromBase64(WASM_BASE64)) });

export { check, estimate, plan } from "#wasm-bindings";
