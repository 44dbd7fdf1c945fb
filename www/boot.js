/** The page's entry point: loads the wasm and hands it the document. */

import init, { mount, work } from "#wasm-bindings";
import { fromBase64 } from "./host/base64.js";
import { element, paragraph, showBanner } from "./host/dom.js";
import { accuracy, savedPage } from "./host/saved-page.js";
import { flushAndReload, keepOffline } from "./host/updates.js";
import { workers } from "./host/workers.js";

const app = element("app");
/** Holds the wasm itself in a single file, and its address in the hosted page. */
const source = element("page-wasm");

/** @param {RequestCache} cache */
async function readWasm(cache) {
  const url = source.dataset.url;
  if (!url) return fromBase64(source.textContent);
  if (location.protocol === "file:") {
    throw new Error("this file needs a web server; from disk, open recompute-tax.html, which lies beside it");
  }
  const response = await fetch(url, { cache });
  if (!response.ok) throw new Error(`the host answered ${response.status} for ${url}`);
  return new Uint8Array(await response.arrayBuffer());
}

/** @param {RequestCache} cache */
async function loadWasm(cache) {
  const wasm = await readWasm(cache);
  return { wasm, module: await WebAssembly.compile(wasm) };
}

/** @param {unknown} error */
function explain(error) {
  if (typeof WebAssembly === "undefined") {
    return "This browser has WebAssembly turned off. Turn it on for this page, or use another browser.";
  }
  const cause = error instanceof Error ? error.message : String(error);
  const remedy = source.dataset.url ? "Check the connection and reload" : "Get a fresh copy of this file";
  return `Its WebAssembly program did not load (${cause}). ${remedy}, or try a current browser.`;
}

async function start() {
  app.replaceChildren(paragraph("loading", "Loading Recompute Tax…"));
  // Reloading the page does not clear a bad answer from the HTTP cache.
  const { wasm, module } = await loadWasm("default").catch(() => loadWasm("reload"));
  // Chromium refuses to instantiate more than 8 MB at once on the main thread.
  await init({ module_or_path: module });
  const host = {
    embedded: element("page-fragment").textContent || undefined,
    reloaded: performance.getEntriesByType("navigation").some((entry) => entry.toJSON().type === "reload"),
    accuracy,
    savedPage: (/** @type {string} */ fragment) => savedPage(wasm, fragment),
    ...workers(module, work),
  };
  mount(host, app);
  return wasm;
}

// After a panic the figures on the screen no longer follow the inputs, which must not pass in silence.
addEventListener("error", ({ error }) => {
  if (error?.name !== "RuntimeError") return;
  showBanner("Recompute Tax hit an internal error, so the figures shown may be out of date.", "Reload", flushAndReload);
});

start()
  .catch((error) => {
    const message = paragraph("banner", `Recompute Tax could not start. ${explain(error)}`);
    message.setAttribute("role", "alert");
    app.replaceChildren(message);
    return undefined;
  })
  // After a failure too: an update may be the cure.
  .then((wasm) => (source.dataset.url ? keepOffline(source.dataset.url, wasm) : undefined));
