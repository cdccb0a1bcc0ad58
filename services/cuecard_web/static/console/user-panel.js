import { encodePath, NotFoundError, sendRequest, UnreachableError } from "../api/rest-client.js";
import { h, setChildren } from "../ui/dom.js";
import {
  createButton,
  createCard,
  createConfirmButton,
  createDefinitionList,
  createTable,
  downloadFile,
  formatTimestamp,
  renderIfChanged,
} from "./components.js";
import { ProfileForm } from "./profile-form.js";

/** Shows one user's profile, face enrollment, memory and results. */
export class UserPanel {
  #url;
  #onErased;
  #form;
  #isMissing = false;
  #isFetchingFace = false;
  #notice = h("div", "stack");
  #face = h("div", "row");
  #memory = h("div");
  #results = h("div");
  #details;

  /** @param {string} user @param {() => Promise<void>} onErased */
  constructor(user, onErased) {
    this.user = user;
    this.#url = encodePath`users/${user}`;
    this.#onErased = onErased;
    this.#form = new ProfileForm(user);
    const downloadResults = createButton("Everyone's results as CSV", async () =>
      downloadFile("results.csv", await sendRequest("results.csv")),
    );
    this.#details = h(
      "div",
      { className: "stack", hidden: true },
      createCard(user, this.#form.element, this.#face, this.#memory, this.#buildActions()),
      createCard("Results", this.#results, h("div", "row", downloadResults)),
    );
    this.element = h("div", "stack", this.#notice, this.#details);
  }

  get isDirty() {
    return !this.#details.hidden && this.#form.isDirty;
  }

  /** @param {string[]} scenarioNames @param {any} erasure the user's pending erasure, if any */
  async refresh(scenarioNames, erasure) {
    this.#isMissing ||= Boolean(erasure && !erasure.is_face_only);
    if (!this.#isMissing) {
      await this.#refreshDetails(scenarioNames, erasure).catch((error) => {
        if (!(error instanceof NotFoundError)) throw error;
        this.#isMissing = true;
      });
    }
    // An unsaved edit stays in view, though it can no longer be saved.
    this.#details.hidden = this.#isMissing && !this.#form.isDirty;
    const services = erasure?.pending_services.join(" and ");
    const text = erasure
      ? `${this.user} is being erased. This finishes by itself once ${services} responds.`
      : `${this.user} has been forgotten.`;
    renderIfChanged(this.#notice, [this.#isMissing, text], () => [
      this.#isMissing && h("p", { className: "message card", role: "status" }, text),
    ]);
  }

  /** @param {string[]} scenarioNames @param {any} erasure */
  async #refreshDetails(scenarioNames, erasure) {
    this.#refreshFace(erasure); // Not awaited, since the rest does not need `vision`.
    const [{ summary }, results] = await Promise.all([
      this.#form.refresh(scenarioNames),
      sendRequest(encodePath`results?user=${this.user}`),
    ]);
    renderIfChanged(this.#memory, summary, () => [
      createDefinitionList({ Remembered: summary || "Nothing yet." }),
    ]);
    renderIfChanged(this.#results, results, () => [buildResultsTable(results)]);
  }

  /** @param {any} erasure */
  async #refreshFace(erasure) {
    if (this.#isFetchingFace) return;
    this.#isFetchingFace = true;
    /** @type {any[] | undefined} */
    const enrollments = erasure
      ? []
      : await sendRequest(`${this.#url}/face`).catch(() => undefined);
    this.#isFetchingFace = false;
    const state = erasure ? "Removal is pending." : describeEnrollments(enrollments);
    const question = `Erase the face of ${this.user}? They will no longer be recognised.`;
    renderIfChanged(this.#face, state, () => [
      createDefinitionList({ Face: state }),
      enrollments?.length !== 0 &&
        createConfirmButton("Remove face", question, () => this.#erase(`${this.#url}/face`)),
    ]);
  }

  #buildActions() {
    const code = h("output", "code");
    const issueCode = createButton("New sign-in code", async () =>
      setChildren(code, (await sendRequest(`${this.#url}/code`, {})).code),
    );
    const exportData = createButton("Export", async () =>
      downloadFile(
        `${this.user}.json`,
        JSON.stringify(await sendRequest(`${this.#url}/export`), null, 2),
      ),
    );
    const question = `Erase all that is held on ${this.user}? This cannot be undone.`;
    const forget = createConfirmButton("Forget", question, () => this.#erase(this.#url));
    return h("div", "row", issueCode, code, exportData, forget);
  }

  /** @param {string} url */
  async #erase(url) {
    await sendRequest(url, undefined, "DELETE").catch(async (error) => {
      // An erasure that was recorded has not failed: it shows as pending.
      /** @type {any[]} */ const pending =
        error instanceof UnreachableError ? await sendRequest("erasures") : [];
      if (!pending.some(({ user }) => user === this.user)) throw error;
    });
    if (url === this.#url) [this.#isMissing, this.#form] = [true, new ProfileForm(this.user)];
    await this.#onErased();
  }
}

/** @param {any[] | undefined} enrollments oldest first */
function describeEnrollments(enrollments) {
  if (!enrollments) return "Unknown, because the vision service does not respond.";
  if (!enrollments.length) return "Not enrolled.";
  const count = enrollments.reduce((sum, { pictures }) => sum + pictures, 0);
  const { consent, groups } = enrollments.at(-1);
  const scope = groups.length ? `, for the kiosks of ${groups.join(", ")}` : "";
  return `Enrolled ${formatTimestamp(consent.at)}, from ${count} ${count > 1 ? "pictures" : "picture"}${scope}.`;
}

/** @param {any[]} results */
function buildResultsTable(results) {
  const rows = results
    .toReversed()
    .map((result) => [
      result.scenario,
      formatTimestamp(result.started_at),
      result.status.replace("_", " "),
      ...[result.right, result.missed, result.attempts, result.hints].map(String),
    ]);
  const headings = ["Scenario", "Started", "Status", "Right", "Missed", "Answers", "Hints"];
  return createTable(headings, rows, "No lessons yet.");
}
