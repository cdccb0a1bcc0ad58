/** Builds forms that show each error beside its field, and ignore a concurrent submit. */

import { FieldError } from "../api/rest-client.js";
import { h } from "../ui/dom.js";
import { reportErrors } from "../ui/error-handler.js";

let messageCount = 0;

/** @param {string} label @param {HTMLElement} control */
export const createField = (label, control) =>
  h("div", "field", h("label", {}, h("span", {}, label), control));

/** @param {HTMLFormElement} form @param {() => Promise<unknown>} submit */
export function handleSubmit(form, submit) {
  form.onsubmit = reportErrors(async () => {
    if (form.ariaBusy === "true") return;
    form.ariaBusy = "true";
    clearMessages(form);
    try {
      await submit();
    } catch (error) {
      if (!(error instanceof Error)) throw error;
      const isShown =
        error instanceof FieldError && showFieldMessage(form, error.field, error.reason);
      if (!isShown) form.append(buildMessage(error.message));
    } finally {
      form.ariaBusy = "false";
    }
  });
}

/** Returns false if `form` has no control called `name`.
 * @param {HTMLFormElement} form @param {string} name @param {string} text */
export function showFieldMessage(form, name, text) {
  const control = form.elements.namedItem(name);
  if (!(control instanceof HTMLElement)) return false;
  const message = buildMessage(text);
  control.ariaInvalid = "true";
  control.setAttribute("aria-describedby", message.id);
  control.closest(".field")?.append(message);
  control.focus();
  return true;
}

/** @param {HTMLFormElement} form */
export function clearMessages(form) {
  for (const message of form.querySelectorAll(".form-message")) message.remove();
  for (const control of form.querySelectorAll("[aria-invalid]")) {
    control.ariaInvalid = null;
    control.removeAttribute("aria-describedby");
  }
}

/** Replaces the options of `select`. The `selected` value stays, even if it is no longer offered.
 * @param {HTMLSelectElement} select @param {string[]} values @param {string} [emptyLabel] */
export function setOptions(select, values, selected = select.value, emptyLabel = undefined) {
  const options = values.map((value) => new Option(value, value));
  if (emptyLabel) options.unshift(new Option(emptyLabel, ""));
  if (selected && !values.includes(selected)) {
    options.push(new Option(`${selected} (not in the library)`, selected));
  }
  // Replacing equal options would close the list while it is open.
  const getLabels = (/** @type {Iterable<HTMLOptionElement>} */ optionElements) =>
    Array.from(optionElements, ({ text }) => text).join("\n");
  if (getLabels(options) !== getLabels(select.options)) select.replaceChildren(...options);
  if (select.value !== selected && (selected || emptyLabel)) select.value = selected;
}

/** @param {string} text */
const buildMessage = (text) =>
  h("p", { className: "form-message bad", role: "alert", id: `message-${++messageCount}` }, text);
