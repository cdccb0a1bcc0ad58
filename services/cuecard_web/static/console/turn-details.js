import { h } from "../ui/dom.js";
import { createDefinitionList, createPlaceholder } from "./components.js";

/** Builds a turn's latency waterfall, prompt and tool call.
 * @param {any} turn @returns {import("../ui/dom.js").Child[]} */
export function buildTurnDetails({
  seconds,
  layers,
  cue,
  improvised,
  fault,
  safety,
  intent,
  call: toolCall,
  outcome,
}) {
  /** @type {{ role: string, content: string }[]} */
  const history = cue.messages.slice(1);
  const scriptedText = [cue.line, cue.closing].filter(Boolean).join(" … ");
  return [
    fault && h("p", { className: "message", role: "alert" }, fault),
    ...buildWaterfall(seconds),
    intent &&
      createDefinitionList({
        "Understood as": intent.name,
        Source: intent.source,
        Tier: intent.tier,
        Score: intent.score ?? "none",
      }),
    safety &&
      createDefinitionList({
        "Safety screen": safety.source,
        Tier: safety.tier,
        Score: safety.score ?? "none",
      }),
    h("h3", {}, improvised ? "Prompt" : "Prompt, which this turn did not need"),
    ...Object.entries(layers).map(([name, text]) => buildPromptLayer(name, text)),
    history.length > 0 &&
      buildPromptLayer(
        "history",
        history.map(({ role, content }) => `${role}: ${content}`).join("\n"),
      ),
    scriptedText && buildPromptLayer("authored", scriptedText),
    toolCall &&
      createDefinitionList({
        Tool: toolCall.tool,
        Arguments: toolCall.arguments,
        Outcome: outcome,
      }),
  ];
}

/** @param {string} name @param {string} text */
const buildPromptLayer = (name, text) =>
  h("div", `layer ${name}`, h("b", {}, name), h("p", {}, text));

/** @param {Record<string, number>} seconds */
function buildWaterfall(seconds) {
  const total = Object.values(seconds).reduce((sum, duration) => sum + duration, 0);
  if (!total)
    return [h("h3", {}, "Latency"), createPlaceholder("It is shown when the reply has ended.")];
  let elapsedSeconds = 0;
  const rows = Object.entries(seconds).flatMap(([stage, duration]) => {
    const bar = h("i");
    Object.assign(bar.style, {
      marginLeft: `${(100 * elapsedSeconds) / total}%`,
      width: `${(100 * duration) / total}%`,
    });
    elapsedSeconds += duration;
    return [
      h("span", {}, stage.replaceAll("_", " ")),
      h("span", "track", bar),
      h("span", "figure", formatMilliseconds(duration)),
    ];
  });
  return [h("h3", {}, `Latency: ${formatMilliseconds(total)}`), h("div", "waterfall", ...rows)];
}

/** @param {number} seconds */
const formatMilliseconds = (seconds) => `${Math.round(seconds * 1000).toLocaleString()} ms`;
