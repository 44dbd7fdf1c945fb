/** Writes the running app out as one file. */

import { toBase64 } from "./base64.js";
import { element } from "./dom.js";
import { singleFile } from "./template.js";

/**
 * Needs no request, so it works offline and from disk. It starts from the template and not from the live document,
 * which holds the app's own elements and whatever browser extensions have added.
 * @param {Uint8Array} wasm
 * @param {string} fragment
 */
export function savedPage(wasm, fragment) {
  const code = {
    template: PAGE_TEMPLATE,
    policy: element("page-policy").getAttribute("content") ?? "",
    style: element("page-style").textContent,
    script: element("page-script").textContent,
  };
  return singleFile(code, toBase64(wasm), fragment);
}
