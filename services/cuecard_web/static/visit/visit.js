import { RobotTaskView } from "../robot/task-view.js";
import { Captions } from "../ui/captions.js";
import { $, showText } from "../ui/dom.js";
import { Composer } from "./composer.js";
import { EnrollmentForm } from "./enrollment-form.js";
import { describeError, describeNotice, REPLY_ERROR_CODES } from "./error-messages.js";
import { ProgressBadge } from "./progress-badge.js";
import { replaceRegions } from "./regions.js";
import { ReplyAudio } from "./reply-audio.js";
import { SignInControls } from "./sign-in.js";

// The server's idle timeout starts only with a reply, so it does not cover unsent input.
const DEFAULT_DRAFT_TIMEOUT_SECONDS = 600;

/**
 * @typedef {object} VisitServices
 * @property {import("../media/audio-player.js").AudioPlayer} audioPlayer
 * @property {() => Promise<Blob>} capturePhoto
 * @property {() => Promise<unknown>} connect resolves once the visit has started, or cannot
 * @property {(type: string, fields?: object) => void} send
 * @property {() => void} signOut
 */

/**
 * Holds all of the page's state for one visit: its elements, drafts, unsent messages and timers.
 * It keeps references to its own elements, so a late callback cannot write into the next visit's.
 */
export class Visit {
  #regions = replaceRegions();
  #abortController = new AbortController();
  #notice = $("notice");
  #problem = $("problem");
  #expiryNotice = $("expired");
  #captions = new Captions($("captions"));
  #signIn;
  #services;
  /** @type {import("../api/realtime-session.js").Handlers[]} */ #listeners;
  #isReplyProblem = false;
  /** @type {string | undefined} */ #scenario;
  /** The id from the server. Events are ignored until it is set. @type {string | undefined} */ id;
  /** Whether someone has signed in, spoken or typed. */
  wasUsed = false;

  /** @type {import("../api/realtime-session.js").Handlers} */
  #handlers = {
    "cuecard.notice": (notice) => this.showNotice(describeNotice(notice)),
    "cuecard.scenario": ({ scenario }) => {
      if (scenario !== this.#scenario) this.showNotice();
      this.#scenario = scenario;
    },
    "conversation.item.added": ({ item }) => {
      if (item.role !== "user") return;
      this.wasUsed = true;
      this.#expiryNotice.hidden = true;
    },
    "response.done": ({ response }) => {
      if (response.status === "completed" && this.#isReplyProblem) this.showProblem();
    },
    error: ({ error }) => {
      const message = describeError(error, true);
      if (!message) return;
      this.showProblem(message);
      this.#isReplyProblem = REPLY_ERROR_CODES.includes(error.code);
    },
  };

  /** @param {VisitServices} services */
  constructor(services) {
    const { signal } = this.#abortController;
    this.#services = services;
    this.#signIn = new SignInControls(this, services);
    new EnrollmentForm(this, services.capturePhoto);
    this.#listeners = [
      this.#handlers,
      this.#captions.lineHandlers,
      new Composer(this, services, this.#captions).handlers,
      new ProgressBadge($("progress")).handlers,
      new ReplyAudio(services, signal).handlers,
      new RobotTaskView(signal).handlers,
    ];
    for (const region of this.#regions) {
      for (const form of region.querySelectorAll("form")) resetWhenIdle(form, signal);
    }
  }

  /** Aborted when the visit ends. */
  get signal() {
    return this.#abortController.signal;
  }

  /** @param {string} id @param {string | null} visitorName */
  start(id, visitorName) {
    this.id = id;
    this.showProblem();
    this.wasUsed = Boolean(visitorName);
    this.#signIn.showVisitor(visitorName);
    if (visitorName) this.#expiryNotice.hidden = true;
  }

  /** Opens the session if necessary. Returns false if this visit can send nothing. */
  async connect() {
    await this.#services.connect();
    return Boolean(this.id) && !this.signal.aborted;
  }

  /** @param {{ type: string }} event */
  handleEvent(event) {
    if (!this.id) return;
    for (const handlers of this.#listeners) handlers[event.type]?.(event);
  }

  /** @param {string} [message] */
  showNotice(message) {
    showText(this.#notice, message);
  }

  /** @param {string} [message] */
  showProblem(message) {
    this.#isReplyProblem = false;
    showText(this.#problem, message);
  }

  /**
   * Reports that the previous visit was lost with its connection.
   * @param {() => void} [signIn] by default, it opens the code form
   */
  offerSignIn(signIn = () => this.#signIn.openCodeForm()) {
    this.#expiryNotice.hidden = false;
    $("sign-in-again").onclick = signIn;
  }

  dispose() {
    this.#abortController.abort();
  }
}

/** Discards input that was left unsent.
 * @param {HTMLFormElement} form @param {AbortSignal} signal */
function resetWhenIdle(form, signal) {
  const timeoutMs = 1000 * Number(form.dataset.timeoutSeconds ?? DEFAULT_DRAFT_TIMEOUT_SECONDS);
  /** @type {number | undefined} */ let timer;
  form.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(() => form.reset(), timeoutMs);
  });
  signal.addEventListener("abort", () => clearTimeout(timer));
}
