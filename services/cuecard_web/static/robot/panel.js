import { $ } from "../ui/dom.js";

/**
 * @typedef {object} Task
 * @property {string} id
 * @property {string | null} session
 * @property {{ steps: { skill: string, args: Record<string, string> }[], avoid: string[] }} plan
 * @property {string} state
 * @property {number} step
 * @property {string} news
 * @property {number | null} coverage
 */
/**
 * @typedef {object} Status
 * @property {boolean} stopped
 * @property {import("./map-view.js").Point | null} place
 * @property {number} heading
 * @property {Task | null} task
 */

const STOP_RETRY_INTERVAL_MS = 250;

/** Handles the robot's Stop and Reset buttons and its heartbeat, which must work across visits. */
export class RobotPanel {
  #send;
  #ensureSession;
  #acceptsTasks = false;
  #isRunning = false;
  #isStopped = false;
  /** @type {number | undefined} */ #stopRetryTimer;
  canReset = false;

  /** @param {(type: string) => void} send
   * @param {() => void} ensureSession opens a session if there is none */
  constructor(send, ensureSession) {
    this.#send = send;
    this.#ensureSession = ensureSession;
    $("robot-stop").onclick = () => this.#requestStop();
    $("robot-reset").onclick = () => {
      this.#ensureSession();
      this.#send("cuecard.robot.reset");
    };
  }

  /** @type {import("../api/realtime-session.js").Handlers} */
  handlers = {
    "session.created": () => {
      if (this.#stopRetryTimer) this.#send("cuecard.robot.stop");
      this.#send("cuecard.robot.show");
    },
    // Each visit draws its own map.
    "cuecard.visit": () => this.#send("cuecard.robot.show"),
    "cuecard.scenario": ({ robot }) => {
      this.#acceptsTasks = !!robot;
      this.#render();
    },
    "cuecard.robot.floor": (map) => this.#handleStatus(map.status),
    "cuecard.robot.status": (status) => this.#handleStatus(status),
    error: ({ error }) => {
      if (error.code !== "no_robot") return;
      this.#cancelStopRetries();
      this.#render();
    },
  };

  #requestStop() {
    this.#send("cuecard.robot.stop");
    this.#ensureSession();
    this.#stopRetryTimer ??= setInterval(
      () => this.#send("cuecard.robot.stop"),
      STOP_RETRY_INTERVAL_MS,
    );
    this.#render();
  }

  #cancelStopRetries() {
    clearInterval(this.#stopRetryTimer);
    this.#stopRetryTimer = undefined;
  }

  /** @param {Status} status */
  #handleStatus(status) {
    // The heartbeat is sent per status, because a background tab would throttle a timer.
    if (status.task?.state === "running") this.#send("cuecard.robot.heartbeat");
    if (status.stopped) this.#cancelStopRetries();
    this.#isRunning = status.task?.state === "running";
    this.#isStopped = status.stopped;
    this.#render();
  }

  #render() {
    // After a stop, the panel stays visible in any scenario, to confirm that the robot stopped.
    const staysVisible = !$("robot").hidden && (this.#isStopped || !!this.#stopRetryTimer);
    $("robot").hidden = !(this.#acceptsTasks || this.#isRunning || staysVisible);
    $("robot-stopped").hidden = !this.#isStopped;
    $("robot-reset").hidden = !this.canReset;
    $("robot-ask").hidden = this.canReset;
    const label = this.#stopRetryTimer ? "Stopping…" : "Stop";
    if ($("robot-stop").textContent !== label) $("robot-stop").textContent = label;
  }
}
