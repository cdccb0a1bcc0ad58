import { encodePath, sendRequest } from "../api/rest-client.js";
import { h, setChildren } from "../ui/dom.js";
import { reportErrors } from "../ui/error-handler.js";
import {
  createCard,
  createConfirmButton,
  createDefinitionList,
  createListItem,
  createPlaceholder,
  renderIfChanged,
} from "./components.js";
import { createField, setOptions } from "./forms.js";
import { buildTurnDetails } from "./turn-details.js";

const NO_SESSIONS_MESSAGE =
  "Nobody is talking. Open the page, or run cuecard talk, and the session appears here.";

/** Lists live sessions, and shows the details of the selected one.
 * @returns {import("./main.js").View} */
export function createSessionsView() {
  let [session, reply, shownScenarioKey] = ["", "", ""];
  let isOpenedByLink = false;
  /** @type {string[]} */ let scenarioNames = [];
  const [list, state, inspector] = [h("div", "list"), h("div", "stack"), h("div", "stack")];
  const transcript = h("div", {
    className: "transcript",
    tabIndex: 0,
    role: "group",
    ariaLabel: "Transcript",
  });
  const picker = h("select");
  const switchScenario = reportErrors(async () => {
    await sendRequest("scenario-changes", { session, scenario: picker.value });
    await refresh();
  });
  const endButton = createConfirmButton("End session", "End this session now?", () =>
    sendRequest(encodePath`sessions/${session}`, undefined, "DELETE"),
  );
  const controls = h(
    "form",
    { className: "row", onsubmit: switchScenario },
    createField("Scenario", picker),
    h("button", "primary", "Switch"),
    endButton,
  );
  const detail = h(
    "div",
    "columns",
    createCard("Conversation", controls, state, transcript),
    createCard("Turn", inspector),
  );
  const placeholder = h("section", { className: "card", hidden: true });
  detail.hidden = true;

  async function refresh() {
    /** @type {[any[], { scenarios: any[] }]} */
    const [sessions, library] = await Promise.all([
      sendRequest("sessions"),
      sendRequest("scenarios"),
    ]);
    scenarioNames = library.scenarios.map(({ name }) => name);
    // An ended session stays selected, or the operator's next click would act on another one.
    session ||= sessions.find(({ is_preview }) => !is_preview)?.session ?? "";
    const isLive = sessions.some((candidate) => candidate.session === session);
    setChildren(
      placeholder,
      createPlaceholder(
        session
          ? `That session has ended. ${sessions.length ? "Choose another." : ""}`
          : NO_SESSIONS_MESSAGE,
      ),
    );
    if (!sessions.length && !isOpenedByLink) session = "";
    setOptions(picker, scenarioNames);
    renderIfChanged(list, [sessions, session], () => sessions.map(buildListItem));
    [detail.hidden, placeholder.hidden] = [!isLive, isLive];
    if (isLive) await refreshSession(session);
  }

  /** @param {any} summary */
  function buildListItem(summary) {
    const description = [summary.scenario, summary.device, summary.away && "connection lost"]
      .filter(Boolean)
      .join(" · ");
    return createListItem(
      summary.user ?? `${summary.is_preview ? "Preview" : "Stranger"} ${summary.session.slice(-4)}`,
      description,
      summary.session === session,
      () => {
        [session, reply, isOpenedByLink] = [summary.session, "", false];
        return refresh();
      },
    );
  }

  /** @param {string} sessionId */
  async function refreshSession(sessionId) {
    const sessionUrl = encodePath`sessions/${sessionId}`;
    // The session may end between the two requests. The next refresh shows that.
    /** @type {[any, any[]] | []} */
    const [view, turns] = await Promise.all([
      sendRequest(sessionUrl),
      sendRequest(`${sessionUrl}/turns`),
    ]).catch(() => []);
    if (!turns || sessionId !== session) return;
    const selectedTurn = turns.find((turn) => turn.reply === reply) ?? turns.at(-1);
    renderIfChanged(state, { ...view, history: null }, () => buildStateSummary(view));
    if (shownScenarioKey !== `${sessionId} ${view.scenario}`)
      setOptions(picker, scenarioNames, view.scenario);
    shownScenarioKey = `${sessionId} ${view.scenario}`;
    const hasChanged = renderIfChanged(transcript, [turns, selectedTurn], () =>
      turns.map((turn) => buildExchange(turn, turn === selectedTurn)),
    );
    if (hasChanged && !reply) transcript.scrollTop = transcript.scrollHeight;
    if (!selectedTurn) return setChildren(inspector, createPlaceholder("No turn yet."));
    if (!hasChanged) return;
    const turn = await sendRequest(`${sessionUrl}/turns/${selectedTurn.reply}`).catch(
      () => undefined,
    );
    if (turn) setChildren(inspector, ...buildTurnDetails(turn));
  }

  /** @param {any} turn @param {boolean} isSelected */
  function buildExchange(turn, isSelected) {
    const toggleSelection = reportErrors(() => {
      reply = turn.reply === reply ? "" : turn.reply;
      return refresh();
    });
    const tags = [turn.verdict, turn.blocked && `blocked: ${turn.blocked}`].filter(Boolean);
    return h(
      "button",
      { className: "exchange", ariaCurrent: String(isSelected), onclick: toggleSelection },
      Boolean(turn.said) && h("span", "user", turn.said),
      h("span", "assistant", turn.heard ?? "…"),
      tags.length > 0 && h("span", "row", ...tags.map((tag) => h("span", "tag", tag))),
    );
  }

  return {
    element: h("div", "split", createCard("Sessions", list), detail, placeholder),
    refresh,
    select(id) {
      [session, reply, isOpenedByLink] = [id, "", true];
    },
  };
}

/** @param {any} view */
function buildStateSummary({
  session,
  scenario,
  stage,
  finished,
  score,
  variables,
  standing,
  waiting,
}) {
  const scoreFields = score.attempts
    ? { Score: `${score.right} right in ${score.attempts} answers` }
    : {};
  const stageFields = {
    Stage: `${finished ? "finished" : (stage ?? "none")}${waiting ? ", waiting for a tool" : ""}`,
  };
  const identityFields = standing ? { Identity: standing.replace("_", " ") } : {};
  return [
    createDefinitionList({
      Session: session,
      Running: scenario,
      ...identityFields,
      ...stageFields,
      ...scoreFields,
    }),
    h("div", "variables", createDefinitionList(variables)),
  ];
}
