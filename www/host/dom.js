/** The little that is drawn outside the app, because it must work when the wasm does not. */

/** @param {string} id An id from index.html. */
export function element(id) {
  const found = document.getElementById(id);
  if (!found) throw new Error(`the page has lost its part "${id}"`);
  return found;
}

/**
 * @param {string} className
 * @param {string} textContent
 */
export function paragraph(className, textContent) {
  return Object.assign(document.createElement("p"), { className, textContent });
}

/**
 * Shows a message with one button above the app, in place of any earlier one.
 * @param {string} message
 * @param {string} label
 * @param {() => void} onclick
 */
export function showBanner(message, label, onclick) {
  const banner = paragraph("banner", `${message} `);
  banner.append(Object.assign(document.createElement("button"), { type: "button", textContent: label, onclick }));
  element("page-notices").replaceChildren(banner);
}
