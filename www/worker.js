/** A worker's entry point. It gets the page's compiled wasm first, and then one request at a time. */

import { initSync, work } from "#wasm-bindings";

/** @param {MessageEvent<{ module: WebAssembly.Module } | { job: string, request: unknown }>} event */
function receive({ data }) {
  if ("module" in data) return void initSync({ module: data.module });
  try {
    postMessage({ answer: work(data.job, data.request, (progress) => postMessage({ progress })) });
  } catch (error) {
    postMessage({ failure: String(error) });
  }
}

addEventListener("message", receive);
