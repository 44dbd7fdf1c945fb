/** Writes the running app out as one file. */

import { toBase64 } from "./base64.js";
import { element } from "./dom.js";
import { singleFile } from "./template.js";

/** The accuracy page's data: inside a single file, or else from the host or the service worker. Empty if neither has it. */
export async function accuracy() {
  if (!element("page-wasm").dataset.url) return element("page-accuracy").textContent;
  const response = await fetch("accuracy.json").catch(() => undefined);
  return response?.ok ? response.text() : "";
}

/**
 * Works offline and from disk. It starts from the template and not from the live document,
 * which holds the app's own elements and whatever browser extensions have added.
 * @param {Uint8Array} wasm
 * @param {string} fragment
 */
export async function savedPage(wasm, fragment) {
  const code = {
    template: PAGE_TEMPLATE,
    policy: element("page-policy").getAttribute("content") ?? "",
    style: element("page-style").textContent,
    script: element("page-script").textContent,
  };
  return singleFile(code, toBase64(wasm), fragment, await accuracy());
}
