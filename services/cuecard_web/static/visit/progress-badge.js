import { h, setChildren } from "../ui/dom.js";

const MAX_MARKS = 8;

/**
 * @typedef {object} Lesson
 * @property {string[]} stages
 * @property {string | null} stage
 * @property {boolean} finished
 * @property {boolean} stopped
 * @property {{ right: number, attempts: number }} score
 */

/** Shows a lesson's stage and score. */
export class ProgressBadge {
  #element;
  /** A finished lesson has no `stage`, so this keeps the last index. */
  #stageIndex = -1;

  /** @type {import("../api/realtime-session.js").Handlers} */
  handlers = { "cuecard.progress": (lesson) => this.#render(lesson) };

  /** @param {HTMLElement} element */
  constructor(element) {
    this.#element = element;
  }

  /** @param {Lesson} lesson */
  #render({ stages, stage, finished, stopped, score }) {
    if (!finished) this.#stageIndex = stages.indexOf(stage ?? "");
    const isCompleted = finished && !stopped;
    const doneStageCount = isCompleted ? stages.length : Math.max(0, this.#stageIndex);
    const markCount = Math.min(stages.length, MAX_MARKS);
    const doneMarkCount = Math.floor((doneStageCount * markCount) / stages.length);
    const marks = Array.from({ length: markCount }, (_, index) => {
      const isCurrent = index === doneMarkCount && !finished;
      return h("i", index < doneMarkCount ? "done" : isCurrent ? "current" : "");
    });
    const endLabel = isCompleted ? "Finished" : "Ended";
    const hasStage = this.#stageIndex >= 0;
    this.#element.hidden = !(hasStage || finished) || (stages.length < 2 && !score.attempts);
    setChildren(
      this.#element,
      h("b", {}, finished ? endLabel : (stage ?? "").replace(/[-_]/g, " ")),
      hasStage && !isCompleted && h("span", {}, `${this.#stageIndex + 1} of ${stages.length}`),
      h("span", { className: "steps", ariaHidden: "true" }, ...marks),
      score.attempts > 0 && h("span", "score", `${score.right} right`),
    );
  }
}
