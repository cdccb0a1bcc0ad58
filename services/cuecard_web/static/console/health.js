import { sendRequest } from "../api/rest-client.js";
import { h } from "../ui/dom.js";
import { createDefinitionList, formatTimestamp, renderIfChanged } from "./components.js";

/** @typedef {{ check: string, cause: string, is_required: boolean }} Problem */

/** What fails while each service is down. */
const OUTAGE_CONSEQUENCES = {
  web: "Nobody can connect.",
  audio: "Nobody can hold a conversation.",
  prompt: "Nobody can hold a conversation.",
  gateway: "Nobody can hold a conversation.",
  tools: "Every tool call fails.",
  vision: "Nobody is recognised.",
  avatar: "The character's lips do not move.",
  robot: "No robot takes a task or hears a stop.",
};
const INFRASTRUCTURE = ["bus", "store"];

/** @returns {import("./main.js").View} */
export function createHealthView() {
  const element = h("div", "tiles");

  async function refresh() {
    /** @type {{ problems: Problem[], replicas: any[] | null }} */
    const health = await sendRequest("health").catch((error) => {
      renderIfChanged(element, null, () => []); // The last state may be stale.
      throw error;
    });
    const replicas = health.replicas
      ?.map((replica) => ({ ...replica, id: "" }))
      .toSorted((a, b) => a.started_at - b.started_at || a.service.localeCompare(b.service));
    const processes = [...Map.groupBy(replicas ?? [], ({ process }) => process).values()];
    const sharedProcesses = processes.filter((members) => members.length > 1);
    renderIfChanged(element, [health.problems, replicas], () => [
      ...INFRASTRUCTURE.map((name) => buildInfrastructureTile(name, health.problems)),
      ...sharedProcesses.map(buildProcessTile),
      ...Object.entries(OUTAGE_CONSEQUENCES).map(([name, consequence]) => {
        if (!replicas) return buildTile(name, "Unknown", "", h("p", {}, "The bus is down."));
        const serviceReplicas = replicas.filter(({ service }) => service === name);
        if (!serviceReplicas.length) return buildTile(name, "Down", "bad", h("p", {}, consequence));
        const sharesProcess = sharedProcesses
          .flat()
          .some((replica) => serviceReplicas.includes(replica));
        return buildServiceTile(name, serviceReplicas, health.problems, sharesProcess);
      }),
    ]);
  }

  return { element, refresh };
}

/** @param {string} name @param {string} state @param {string} className @param {Node[]} children */
function buildTile(name, state, className, ...children) {
  const heading = h("div", "row spread", h("h2", {}, name), h("b", className, state));
  return h("section", { className: "card", ariaLabel: name }, heading, ...children);
}

/** @param {string} name @param {Problem[]} problems */
function buildInfrastructureTile(name, problems) {
  const problem = problems.find(({ check }) => check === name);
  if (!problem) return buildTile(name, "Working", "good");
  return buildTile(name, "Down", "bad", h("p", "bad", problem.cause));
}

/** Errors are counted by process, so services that share one show them once.
 * @param {any[]} members */
function buildProcessTile(members) {
  const statistics = createDefinitionList(getProcessStatistics(members.slice(0, 1)));
  return buildTile("process", `${members.length} services`, "", statistics);
}

/** @param {string} name @param {any[]} replicas @param {Problem[]} infrastructureProblems
 * @param {boolean} sharesProcess */
function buildServiceTile(name, replicas, infrastructureProblems, sharesProcess) {
  /** @type {Problem[]} */ const problems = replicas.flatMap((replica) => replica.problems);
  const lines = problems.map(({ check, cause }) =>
    infrastructureProblems.some((problem) => problem.check === check)
      ? `It needs the ${check}.`
      : `${check}: ${cause}`,
  );
  const [state, className] = problems.some((problem) => problem.is_required)
    ? ["Not ready", "bad"]
    : problems.length
      ? ["Degraded", "warning"]
      : [`${replicas.length} running`, "good"];
  const statistics = {
    ...(sharesProcess ? {} : getProcessStatistics(replicas)),
    ...(replicas[0].sessions === null ? {} : { Sessions: sumField(replicas, "sessions") }),
  };
  const paragraphs = [...new Set(lines)].map((line) => h("p", className, line));
  return buildTile(name, state, className, ...paragraphs, createDefinitionList(statistics));
}

/** @param {any[]} replicas oldest first */
const getProcessStatistics = (replicas) => ({
  Version: [...new Set(replicas.map(({ version }) => version))].join(", "),
  Started: formatTimestamp(replicas.at(-1).started_at),
  Errors: sumField(replicas, "errors"),
});

/** @param {any[]} replicas @param {string} name */
const sumField = (replicas, name) => replicas.reduce((sum, replica) => sum + replica[name], 0);
