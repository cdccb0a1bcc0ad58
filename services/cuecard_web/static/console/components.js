/** Builds the components that the console's views share. */

import { h, setChildren } from "../ui/dom.js";
import { reportErrors } from "../ui/error-handler.js";

/** @typedef {import("../ui/dom.js").Child} Child */

/** @type {WeakMap<Element, string>} */ const renderedJson = new WeakMap();

/**
 * Rebuilds `element` only if `data` has changed, because that loses the focus and the selection.
 * Returns whether it was rebuilt.
 * @param {Element} element @param {unknown} data @param {() => Child[]} build
 */
export function renderIfChanged(element, data, build) {
  const json = JSON.stringify(data);
  if (renderedJson.get(element) === json) return false;
  const getButtons = () => [...element.querySelectorAll("button")];
  const focusedIndex = getButtons().findIndex((candidate) => candidate.matches(":focus"));
  renderedJson.set(element, json);
  setChildren(element, ...build());
  getButtons()[focusedIndex]?.focus();
  return true;
}

/** @param {string} title @param {Child[]} children */
export const createCard = (title, ...children) =>
  h("section", "card", h("h2", {}, title), ...children);

/** @param {string} text */
export const createPlaceholder = (text) => h("p", "empty", text);

/** @param {string} label @param {() => unknown} handler */
export function createButton(label, handler, className = "") {
  const element = h("button", { type: "button", className }, label);
  element.onclick = reportErrors(async () => {
    if (element.ariaBusy === "true") return; // A double click must not act twice.
    element.ariaBusy = "true";
    await Promise.try(handler).finally(() => Object.assign(element, { ariaBusy: "false" }));
  });
  return element;
}

/** @param {string} label @param {string} question @param {() => unknown} handler */
export const createConfirmButton = (label, question, handler) =>
  createButton(label, () => confirm(question) && handler(), "danger");

/** @param {string} title @param {string} detail @param {boolean} isSelected
 * @param {() => unknown} onSelect */
export const createListItem = (title, detail, isSelected, onSelect) =>
  h(
    "button",
    { className: "choice", ariaCurrent: String(isSelected), onclick: reportErrors(onSelect) },
    h("b", {}, title),
    h("small", {}, detail),
  );

/** @param {string[]} headings @param {Child[][]} rows @param {string} emptyText */
export function createTable(headings, rows, emptyText) {
  if (!rows.length) return createPlaceholder(emptyText);
  const head = h("tr", {}, ...headings.map((heading) => h("th", { scope: "col" }, heading)));
  const body = rows.map((cells) => h("tr", {}, ...cells.map((cell) => h("td", {}, cell))));
  return h(
    "div",
    { className: "scroll", tabIndex: 0 },
    h("table", {}, h("thead", {}, head), h("tbody", {}, ...body)),
  );
}

/** @param {Record<string, unknown>} pairs */
export function createDefinitionList(pairs) {
  const rows = Object.entries(pairs).flatMap(([name, value]) => [
    h("dt", {}, name),
    h("dd", {}, typeof value === "string" ? value : JSON.stringify(value)),
  ]);
  return h("dl", {}, ...rows);
}

/** @param {number} seconds Unix time */
export const formatTimestamp = (seconds) =>
  new Date(seconds * 1000).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

/** @param {string} name @param {string} text */
export function downloadFile(name, text) {
  const href = URL.createObjectURL(new Blob([text]));
  h("a", { href, download: name }).click();
  URL.revokeObjectURL(href);
}
