import { RealtimeSession } from "../api/realtime-session.js";
import { encodePath, sendRequest } from "../api/rest-client.js";
import { Captions } from "../ui/captions.js";
import { h, setChildren, showMessage } from "../ui/dom.js";
import { reportErrors } from "../ui/error-handler.js";
import { createButton, createPlaceholder } from "./components.js";

const DISTRESS_NOTE =
  "A visitor who said this would raise a distress alert. A preview raises none.";

/** Runs a typed conversation in a separate session, with a scenario that need not be saved. */
export class ScenarioPreview {
  #log = h("div", {
    className: "captions trial",
    role: "log",
    ariaLabel: "Preview",
    tabIndex: 0,
    hidden: true,
  });
  #captions = new Captions(this.#log);
  #hint = createPlaceholder(
    "Try it starts a typed conversation with the text as it stands. Nobody else is affected.",
  );
  #input = h("input", { ariaLabel: "Message", placeholder: "Type a message", required: true });
  #form = h(
    "form",
    { className: "row", hidden: true },
    this.#input,
    h("button", {}, "Send"),
    createButton("End", () => this.#session?.close()),
  );
  /** @type {RealtimeSession | undefined} */ #session;
  #causes = h("div", "stack");
  #inspectedTurn = "";
  element = h("div", "stack", this.#hint, this.#log, this.#causes, this.#form);

  constructor() {
    this.#form.onsubmit = reportErrors(() => {
      this.#session?.sendText(this.#input.value);
      this.#input.value = "";
    });
  }

  /** @param {object} scenario */
  async start(scenario) {
    this.#session?.close();
    setChildren(this.#causes);
    // `free-conversation` sends no opening reply, unless the operator has given it a greeting.
    const newSession = new RealtimeSession(
      { model: "free-conversation", output: "text", preview: "true" },
      this.#captions.handlers,
      {
        error: ({ error }) => showMessage("problem", error.message),
        "connection.closed": () => Object.assign(this.#form, { hidden: true }),
      },
    );
    this.#session = newSession;
    await newSession.ready;
    await sendRequest("scenario-changes", { session: newSession.id, scenario });
    [this.#hint.hidden, this.#log.hidden, this.#form.hidden] = [true, false, false];
    this.#input.focus();
  }

  /** Shows why the latest turn failed or was blocked, which the transcript does not show. */
  async refresh() {
    const sessionId = this.#session?.id;
    if (!sessionId) return;
    const url = encodePath`sessions/${sessionId}/turns`;
    const latest = (await sendRequest(url)).at(-1);
    const key = JSON.stringify(latest);
    if (!latest || key === this.#inspectedTurn) return;
    const {
      fault,
      call: toolCall,
      outcome,
      blocked,
      verdict,
    } = await sendRequest(`${url}/${latest.reply}`);
    this.#inspectedTurn = key;
    const causes = [
      fault && `The scenario failed: ${fault}`,
      outcome?.error && `The tool ${toolCall.tool} failed: ${outcome.error}`,
      blocked && `A guard stopped the model's words: ${blocked}`,
      verdict === "distress" && DISTRESS_NOTE,
    ].filter(Boolean);
    setChildren(
      this.#causes,
      ...causes.map((text) => h("p", { className: "message", role: "alert" }, text)),
    );
  }
}
