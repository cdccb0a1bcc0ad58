import { sendRequest } from "../api/rest-client.js";
import { $, setChildren } from "../ui/dom.js";
import { reportErrors } from "../ui/error-handler.js";

/** Lets an operator switch the session's scenario. */
export class ScenarioPicker {
  #select = $("scenario", HTMLSelectElement);
  /** @type {string[]} */ #libraryNames = [];
  #defaultName = "";
  /** The scenario that a new session starts with. */
  requestedName;

  /** @type {import("../api/realtime-session.js").Handlers} */
  handlers = {
    "cuecard.scenario": ({ scenario }) => this.#selectScenario(scenario),
    "cuecard.visit": ({ scenario }) => this.#selectScenario(scenario),
  };

  /** @param {string | null} requestedName @param {() => string | undefined} getSessionId */
  constructor(requestedName, getSessionId) {
    this.requestedName = requestedName;
    this.#select.onchange = reportErrors(async () => {
      const [session, scenario] = [getSessionId(), this.#select.value];
      this.requestedName = scenario;
      if (session) await sendRequest("scenario-changes", { session, scenario });
    });
  }

  async loadLibrary() {
    /** @type {{ default: string, scenarios: { name: string }[] }} */
    const library = await sendRequest("scenarios");
    this.#libraryNames = library.scenarios.map(({ name }) => name);
    this.#defaultName = library.default;
    this.#selectScenario(this.#select.value || (this.requestedName ?? library.default));
  }

  /** Removes the current scenario's name, which may be personal to the visit that has ended. */
  reset() {
    this.#selectScenario(this.requestedName ?? this.#defaultName);
  }

  /** @param {string} name */
  #selectScenario(name) {
    const names = [...new Set([...this.#libraryNames, name])].filter(Boolean);
    setChildren(this.#select, ...names.map((optionName) => new Option(optionName)));
    this.#select.value = name;
  }
}
