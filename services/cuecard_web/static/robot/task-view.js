import { $, h, setChildren, showText } from "../ui/dom.js";
import { MapView } from "./map-view.js";

/** @typedef {import("./panel.js").Status} Status */
/** @typedef {import("./panel.js").Task} Task */

/** Shows the map and the task's steps for one visit. An earlier visit's task is hidden. */
export class RobotTaskView {
  #mapView = new MapView(/** @type {SVGSVGElement} */ ($("robot").querySelector("svg")));
  #steps = $("robot-steps");
  #coverage = $("robot-coverage");
  #statusMessage = $("robot-news");
  #renderedKey = "";
  /** Undefined until the visit's first status. @type {string | null | undefined} */
  #inheritedTaskId;
  /** @type {Task | null} */ #task = null;

  /** @type {import("../api/realtime-session.js").Handlers} */
  handlers = {
    "cuecard.robot.floor": (map) => {
      this.#task = this.#getVisibleTask(map.status);
      this.#mapView.show(this.#task ? map : { ...map, route: [], track: [], swept: [] });
      this.#handleStatus(map.status);
    },
    "cuecard.robot.status": (status) => this.#handleStatus(status),
  };

  /** @param {AbortSignal} signal */
  constructor(signal) {
    signal.addEventListener("abort", () => this.#mapView.dispose());
  }

  /** A task with no session came from an operator's command, so any visit may see it.
   * @param {Status} status */
  #getVisibleTask({ task }) {
    if (this.#inheritedTaskId === undefined) this.#inheritedTaskId = task?.session ? task.id : null;
    return task?.id === this.#inheritedTaskId ? null : task;
  }

  /** @param {Status} status */
  #handleStatus(status) {
    const [previousTask, task] = [this.#task, this.#getVisibleTask(status)];
    if (task?.id !== previousTask?.id) this.#mapView.clearTrack();
    // The last segment was driven during the step that the previous status named.
    const drivenTask = previousTask?.id === task?.id ? previousTask : task;
    if (status.place && drivenTask?.state === "running") {
      const isCleaning = drivenTask.plan.steps[drivenTask.step]?.skill === "clean";
      this.#mapView.extendTrack(status.place, isCleaning);
    }
    this.#mapView.setRobotPose(status.place, status.heading);
    this.#mapView.markAvoidedRegions(task?.plan.avoid ?? []);
    this.#task = task;
    const isBusy = status.task?.state === "running";
    this.#showSteps(task?.news ?? (isBusy ? "Busy with an earlier task." : "No task yet."));
  }

  /** Renders only on a change, or a screen reader would announce it five times a second.
   * @param {string} statusMessage */
  #showSteps(statusMessage) {
    const task = this.#task;
    const coverage = task?.coverage == null ? "" : `${Math.floor(task.coverage * 100)}% cleaned`;
    showText(this.#coverage, coverage);
    const key = JSON.stringify([task?.plan, task?.step, task?.state, statusMessage]);
    if (key === this.#renderedKey) return;
    this.#renderedKey = key;
    showText(this.#statusMessage, statusMessage);
    const items = (task?.plan.steps ?? []).map(({ skill, args }, index) => {
      const isCurrent = index === task?.step && task.state === "running";
      const className = index < (task?.step ?? 0) ? "done" : "";
      const label = [skill, ...Object.values(args)].join(" ").replaceAll("_", " ");
      return h("li", { className, ariaCurrent: isCurrent ? "step" : null }, label);
    });
    setChildren(this.#steps, ...items);
    this.#steps.hidden = !items.length;
    this.#steps.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest" });
  }
}
