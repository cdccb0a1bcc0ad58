/** Creates and looks up elements. Strings are inserted as text nodes, never as markup. */

/**
 * @template {HTMLElement} [T=HTMLElement]
 * @param {string} id
 * @param {new () => T} [_elementType] only narrows the return type
 */
export const $ = (id, _elementType) => /** @type {T} */ (document.getElementById(id));

/** @typedef {Node | string | false | null | undefined} Child */

/**
 * Creates an element, in the style of hyperscript.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]> | string} [properties] a string is the `className`
 * @param {Child[]} children
 */
export function h(tag, properties = {}, ...children) {
  const element = document.createElement(tag);
  Object.assign(element, typeof properties === "string" ? { className: properties } : properties);
  setChildren(element, ...children);
  return element;
}

/** @param {Element} element @param {Child[]} children */
export function setChildren(element, ...children) {
  element.replaceChildren(...children.filter((child) => child instanceof Node || isText(child)));
}

/** @param {Child} child @returns {child is string} */
const isText = (child) => typeof child === "string";

/** Shows `message` in the element `id`, and hides that element if `message` is empty.
 * @param {string} id @param {string} [message] */
export function showMessage(id, message = "") {
  showText($(id), message);
}

/** Sets the text of `element`, and hides it if `text` is empty.
 * @param {HTMLElement} element @param {string} [text] */
export function showText(element, text = "") {
  Object.assign(element, { textContent: text, hidden: !text });
}
