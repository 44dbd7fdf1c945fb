/** Fills in index.html. The build and the running page both use this, so a saved page equals the built one. */

/** All that the hosted page may do beyond the single file: start its service worker and fetch its wasm. */
const HOSTED_ONLY = " 'self'; connect-src 'self'";

/**
 * @typedef {object} Code What the hosted page and the single file have in common.
 * @property {string} template index.html, with `{{name}}` for each part.
 * @property {string} policy The Content-Security-Policy, with the hashes of the style and the script.
 * @property {string} style
 * @property {string} script
 */

/**
 * @param {Code} code
 * @param {Record<string, string>} parts
 */
function fill({ template, ...code }, parts) {
  /** @type {Record<string, string>} */
  const values = { ...code, ...parts };
  // One pass, because the script holds a copy of the template, whose gaps must stay open.
  return template.replace(/\{\{(\w+)\}\}/g, (_, name) => values[name] ?? "");
}

/**
 * @param {Code} code
 * @param {string} wasmUrl
 * @param {string} version
 */
export function hostedPage(code, wasmUrl, version) {
  return fill(code, { policy: code.policy + HOSTED_ONLY, wasmUrl, version });
}

/**
 * @param {Code} code
 * @param {string} wasm In base64.
 * @param {string} fragment The link fragment of the record to open with; empty for none.
 * @param {string} accuracy The accuracy page's data as JSON, which the hosted app fetches.
 */
export function singleFile(code, wasm, fragment, accuracy) {
  if (!/^[\w.-]*$/.test(fragment)) throw new Error("a saved page can carry only a link fragment");
  return fill(code, {
    policy: code.policy.replace(HOSTED_ONLY, ""),
    wasm,
    fragment,
    accuracy: accuracy.replaceAll("<", "\\u003c"),
  });
}
