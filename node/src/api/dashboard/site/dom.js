// Builds the page from text nodes alone, so that no string is ever read as markup.

/** @typedef {Node | string} Child */

/** What would hide, or reorder the text around it. Tabs and line feeds stay. */
const DECEPTIVE = /(?![\t\n])[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}]/gu;

/** @param {string} text */
function visible(text) {
  return text.replace(DECEPTIVE, (letter) => `\\u{${letter.charCodeAt(0).toString(16)}}`);
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {string} classes @param {Child[]} children
 */
export function make(tag, classes, ...children) {
  const element = document.createElement(tag);
  if (classes) element.className = classes;
  element.append(...children.map((child) => (typeof child === "string" ? visible(child) : child)));
  return element;
}

/**
 * @template {Element} T
 * @param {string} selector @param {new () => T} type
 */
export function findAs(selector, type) {
  const element = document.querySelector(selector);
  if (element instanceof type) return element;
  throw new TypeError(`the page has no ${selector}`);
}

/** @param {string} selector */
export const find = (selector) => findAs(selector, HTMLElement);

/**
 * It leaves equal text alone, which keeps a selection and spares a screen reader.
 * @param {string} selector @param {string} text
 */
export function setText(selector, text) {
  const [element, shown] = [find(selector), visible(text)];
  if (element.textContent !== shown) element.textContent = shown;
}

/**
 * Gives `parent` these children, and touches only what differs.
 * @param {Element} parent @param {Element[]} children
 */
export function fill(parent, children) {
  children.forEach((child, index) => {
    const old = parent.children[index];
    if (!old) parent.append(child);
    else if (old instanceof HTMLTableRowElement) fill(old, [...child.children]);
    else if (!old.isEqualNode(child)) old.replaceWith(child);
  });
  while (parent.children.length > children.length) parent.lastElementChild?.remove();
}
