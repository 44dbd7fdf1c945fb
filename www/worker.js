/** A worker's entry point. It gets the page's compiled wasm first, and then one request at a time. */

import { claim, details, initSync, plans, search } from "#wasm-bindings";

const JOBS = { claim, details, plans, search };

/** @param {MessageEvent<{ module: WebAssembly.Module } | { job: keyof typeof JOBS, request: unknown }>} event */
function receive({ data }) {
  if ("module" in data) return void initSync({ module: data.module });
  try {
    postMessage({ answer: JOBS[data.job](data.request) });
  } catch (error) {
    postMessage({ failure: String(error) });
  }
}

addEventListener("message", receive);
