import { encodePath, getPrecondition, sendRequest } from "../api/rest-client.js";
import { h } from "../ui/dom.js";
import {
  createButton,
  createCard,
  createConfirmButton,
  createListItem,
  renderIfChanged,
} from "./components.js";
import { Editor } from "./editor.js";
import { ScenarioPreview } from "./scenario-preview.js";
import { VersionList } from "./versions.js";

const CHECK_DELAY_MS = 400;
const NEW_SCENARIO_TEMPLATE =
  "name: my-scenario\ngreeting: Hello! How can I help?\ninstructions: |\n  Answer briefly and kindly.\n";

/** @typedef {{ name: string, source: string, version: number | null }} LibraryEntry */

/** Shows the scenario list, an editor with live validation, and a preview.
 * @returns {import("./main.js").View} */
export function createScenariosView() {
  /** Empty for a new scenario. @type {string | undefined} */ let openedName;
  /** The text in use when the scenario was opened, and the text put in the editor then. */
  let [baseText, loadedText] = ["", ""];
  let [checkTimer, loadCount, libraryKey] = [0, 0, ""];
  /** @type {string[]} */ let withdrawnNames = [];
  const [list, problems, status] = [
    h("div", "list"),
    h("div", "stack"),
    h("p", { role: "status" }),
  ];
  const [preview, versions] = [new ScenarioPreview(), new VersionList(openScenario)];
  const editor = new Editor(() => {
    loadCount++; // A load that is still in progress must not replace what is being typed.
    openedName ??= "";
    clearTimeout(checkTimer);
    checkTimer = setTimeout(checkText, CHECK_DELAY_MS);
  });
  const withdrawButton = createConfirmButton(
    "Withdraw",
    "Take the stored scenario out of use? Its versions stay.",
    async () => {
      await sendRequest(encodePath`scenarios/${openedName ?? ""}`, undefined, "DELETE");
      showStatus("Withdrawn. Save puts this text in use again.", "");
      await refresh();
    },
  );
  withdrawButton.hidden = true;
  addEventListener("beforeunload", (event) => editor.text !== loadedText && event.preventDefault());

  /** @param {string} text @param {string} className */
  const showStatus = (text, className) => Object.assign(status, { textContent: text, className });

  /** Returns the scenario as JSON, if it is valid. */
  async function checkText() {
    const text = editor.text;
    const { scenario, problem = "" } = await sendRequest("scenario-checks", text).catch(
      (error) => ({
        problem: error.message,
      }),
    );
    if (text === editor.text) {
      const [, line = "0", cause = ""] = problem.match(/^line (\d+)[^:]*: (.*)/s) ?? [];
      editor.markError(Number(line), cause);
      const state = text === baseText ? "No problems." : "No problems. Not saved yet.";
      showStatus(problem || state, problem ? "bad" : "good");
    }
    return scenario;
  }

  /** @param {(scenario: any, text: string) => Promise<unknown>} callback */
  const runIfValid = (callback) => async () => {
    clearTimeout(checkTimer);
    const [text, scenario] = [editor.text, await checkText()];
    if (scenario) await callback(scenario, text);
    else editor.scrollToError();
  };

  const saveScenario = runIfValid(async ({ name }, text) => {
    const current = await fetchSource(name);
    const isUnchanged = name === openedName && current?.text === baseText;
    const conflict =
      name === openedName
        ? `${name} has changed since you opened it`
        : `There is already a scenario called ${name}`;
    if (current && !isUnchanged && !confirm(`${conflict}. Replace it?`)) return;
    const precondition = getPrecondition(current?.version);
    const { version } = await sendRequest(encodePath`scenarios/${name}`, text, "PUT", precondition);
    [openedName, baseText, loadedText] = [name, text, text];
    showStatus(`Saved as version ${version}, and in use now.`, "good");
    await refresh();
  });

  /** Returns the text that is in use, if any. @param {string} name */
  async function fetchSource(name) {
    /** @type {{ scenarios: LibraryEntry[] }} */ const { scenarios } =
      await sendRequest("scenarios");
    if (!scenarios.some((entry) => entry.name === name)) return undefined;
    const { text, version } = await sendRequest(encodePath`scenarios/${name}/source`);
    return { text: text.replace(/\r\n?/g, "\n"), version };
  }

  /** @param {string} name empty for a new scenario
   * @param {number} [version] by default, the one in use */
  async function openScenario(name, version) {
    if (editor.text !== loadedText && !confirm("Discard the changes that are not saved?")) return;
    const loadId = ++loadCount;
    const current = name ? await fetchSource(name) : { text: NEW_SCENARIO_TEMPLATE };
    if (!current)
      version ??= (await sendRequest(encodePath`scenarios/${name}/versions`)).at(-1)?.version;
    const { text } = version
      ? await sendRequest(encodePath`scenarios/${name}/versions/${`${version}`}`)
      : current;
    if (loadId !== loadCount) return;
    editor.text = text;
    [openedName, baseText, loadedText] = [name, current?.text ?? "", editor.text];
    showStatus(
      loadedText === baseText ? "" : `This is version ${version}. Save puts it in use.`,
      "",
    );
    await refresh();
  }

  async function refresh() {
    /** @type {{ default: string, problems: string[], scenarios: LibraryEntry[] }} */
    const library = await sendRequest("scenarios");
    const key = JSON.stringify(library.scenarios);
    // That request lists the store's keys, so it is made only when the library has changed.
    if (key !== libraryKey)
      [withdrawnNames, libraryKey] = [await sendRequest("withdrawn-scenarios"), key];
    const entries = new Map(withdrawnNames.map((name) => [name, "withdrawn"]));
    for (const { name, source, version } of library.scenarios) {
      entries.set(name, version ? `stored, version ${version}` : source);
    }
    renderIfChanged(problems, library.problems, () =>
      library.problems.map((problem) => h("p", { className: "message", role: "alert" }, problem)),
    );
    renderIfChanged(list, [[...entries], openedName], () =>
      [...entries.keys()]
        .toSorted()
        .map((name) =>
          createListItem(name, entries.get(name) ?? "", name === openedName, () =>
            openScenario(name),
          ),
        ),
    );
    if (openedName === undefined) return openScenario(library.default);
    const versionInUse = library.scenarios.find(({ name }) => name === openedName)?.version;
    withdrawButton.hidden = !versionInUse;
    await Promise.all([versions.show(openedName, versionInUse), preview.refresh()]);
  }

  const previewButton = createButton(
    "Try it",
    runIfValid((scenario) => preview.start(scenario)),
  );
  const actions = h(
    "div",
    "row",
    createButton("Save", saveScenario, "primary"),
    previewButton,
    withdrawButton,
  );
  const workspace = h(
    "div",
    "columns wide-first",
    createCard("Edit", editor.element, status, actions),
    h("div", "stack", createCard("Preview", preview.element), versions.element),
  );
  const newScenario = createButton("New scenario", () => openScenario(""));
  const sections = h("div", "split", createCard("Library", list, newScenario), workspace);
  return { element: h("div", "stack", problems, sections), refresh };
}
