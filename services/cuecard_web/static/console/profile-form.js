import { ConflictError, encodePath, getPrecondition, sendRequest } from "../api/rest-client.js";
import { h } from "../ui/dom.js";
import { clearMessages, createField, handleSubmit, setOptions, showFieldMessage } from "./forms.js";

const LIST_FIELDS = ["constraints", "never_say"];
const CONFLICT_MESSAGE =
  "Not saved: someone else changed this profile. Their changes are now merged with yours. Check them, and save again.";

/** @typedef {Record<string, string>} FormValues the text of each control, by the profile's field */

/** Edits one user's profile. A save is conditional on the revision that the form shows. */
export class ProfileForm {
  #controls = {
    name: h("input", { name: "name" }),
    scenario: h("select", { name: "scenario" }),
    biography: h("textarea", { name: "biography", rows: 2 }),
    constraints: h("textarea", { name: "constraints", rows: 2 }),
    never_say: h("textarea", { name: "never_say", rows: 2 }),
  };
  #status = h("span", { role: "status" });
  #url;
  #revision = "";
  #saveCount = 0;
  /** @type {FormValues} */ #baseValues = {};
  /** @type {string[]} */ #scenarioNames = [];
  element = h(
    "form",
    "stack",
    h(
      "div",
      "fields",
      createField("Called", this.#controls.name),
      createField("Their scenario", this.#controls.scenario),
      createField("Biography", this.#controls.biography),
      createField("Rules for the model, one a line", this.#controls.constraints),
      createField("Never say, one a line", this.#controls.never_say),
    ),
    h("div", "row", h("button", "primary", "Save profile"), this.#status),
  );

  /** @param {string} user */
  constructor(user) {
    this.#url = encodePath`users/${user}`;
    handleSubmit(this.element, () => this.#save());
    this.element.oninput = () => this.#setStatus("", "");
  }

  get isDirty() {
    const values = this.#getValues();
    return Object.entries(this.#baseValues).some(([name, text]) => values[name] !== text);
  }

  /** Fetches the user, and shows their profile unless that would replace an edit.
   * @param {string[]} scenarioNames */
  async refresh(scenarioNames) {
    const saveCount = this.#saveCount;
    const record = await sendRequest(this.#url);
    this.#scenarioNames = scenarioNames;
    const isCurrent = saveCount === this.#saveCount;
    if (isCurrent && !this.isDirty && record.revision !== this.#revision) {
      clearMessages(this.element);
      this.#load(record);
    }
    this.#selectScenario(this.#controls.scenario.value);
    return record;
  }

  async #save() {
    this.#setStatus("", "");
    const values = this.#getValues();
    const profile = {
      name: values.name.trim() || null,
      scenario: values.scenario || null,
      biography: values.biography,
      ...Object.fromEntries(LIST_FIELDS.map((name) => [name, splitLines(values[name])])),
    };
    try {
      const saved = await sendRequest(this.#url, profile, "PUT", getPrecondition(this.#revision));
      // The controls are not updated, since the operator may have typed during the request.
      [this.#revision, this.#baseValues] = [saved.revision, values];
      this.#setStatus("Saved.", "good");
    } catch (error) {
      if (!(error instanceof ConflictError)) throw error;
      this.#mergeWith(await sendRequest(this.#url).catch(() => Promise.reject(error)));
    } finally {
      this.#saveCount++;
    }
  }

  /** Runs a three-way merge. On a conflict, it keeps the operator's text and shows the other.
   * @param {any} record */
  #mergeWith(record) {
    const [base, ours] = [this.#baseValues, this.#getValues()];
    this.#load(record);
    const merged = this.#getValues();
    for (const [name, theirs] of Object.entries(merged)) {
      if (ours[name] === base[name]) continue;
      const isList = LIST_FIELDS.includes(name);
      merged[name] = isList ? mergeLines(base[name], ours[name], theirs) : ours[name];
      if (!isList && theirs !== base[name] && theirs !== ours[name]) {
        showFieldMessage(this.element, name, `They changed it to: ${theirs || "nothing"}`);
      }
    }
    this.#setValues(merged);
    this.#setStatus(CONFLICT_MESSAGE, "bad");
  }

  /** @param {any} record */
  #load({ profile, revision }) {
    const entries = Object.entries(profile).map(([name, value]) => [
      name,
      Array.isArray(value) ? value.join("\n") : (value ?? ""),
    ]);
    this.#setValues(Object.fromEntries(entries));
    [this.#revision, this.#baseValues] = [revision, this.#getValues()];
  }

  /** @returns {FormValues} */
  #getValues() {
    const entries = Object.entries(this.#controls).map(([name, { value }]) => [name, value]);
    return Object.fromEntries(entries);
  }

  /** @param {FormValues} values */
  #setValues(values) {
    this.#selectScenario(values.scenario);
    for (const [name, control] of Object.entries(this.#controls)) control.value = values[name];
  }

  /** @param {string} name */
  #selectScenario(name) {
    setOptions(this.#controls.scenario, this.#scenarioNames, name, "The session's");
  }

  /** @param {string} text @param {string} className */
  #setStatus(text, className) {
    Object.assign(this.#status, { textContent: text, className });
  }
}

/** @param {string} text */
const splitLines = (text) =>
  text
    .split("\n")
    .map((line) => line.trim())
    .filter(Boolean);

/** @param {string[]} texts the base, ours and theirs */
function mergeLines(...texts) {
  const [base, ours, theirs] = texts.map((text) => new Set(splitLines(text)));
  return [...theirs.union(ours.difference(base)).difference(base.difference(ours))].join("\n");
}
