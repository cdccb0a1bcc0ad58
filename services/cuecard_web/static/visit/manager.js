import { RealtimeSession } from "../api/realtime-session.js";
import { describeError, SESSION_ENDED } from "./error-messages.js";
import { Visit } from "./visit.js";

// Longer than the server's own timeout, so that a slow sign-out is not applied twice.
const SIGN_OUT_RETRY_MS = 6000;

/**
 * @typedef {object} PageServices
 * @property {import("../media/audio-player.js").AudioPlayer} audioPlayer
 * @property {() => Promise<Blob>} capturePhoto
 * @property {() => Record<string, string | null>} getQuery the parameters of a new session
 * @property {() => void} onVisitEnd
 * @property {import("../api/realtime-session.js").Handlers[]} listeners shared by all visits
 */

/** Owns the session and its current `Visit`, and replaces that whenever the visit ends. */
export class VisitManager {
  #services;
  #visit;
  /** @type {RealtimeSession | undefined} */ #session;
  /** @type {PromiseWithResolvers<void>} */ #visitStarted = Promise.withResolvers();
  /** Set until the server confirms a sign-out.
   * @type {{ visitId?: string, timer: number } | undefined} */
  #pendingSignOut;
  /** While set, a new session must not sign in the token's user again. */
  #isSignedOut = false;
  /** The message to show if the session closes. */
  #closeMessage = SESSION_ENDED;

  /** @type {import("../api/realtime-session.js").Handlers} */
  #handlers = {
    "cuecard.visit": (event) => this.#startVisit(event),
    "cuecard.resumable": (event) => {
      this.#startVisit(event);
      if (this.#pendingSignOut) this.send("cuecard.sign_out");
    },
    "connection.expired": () => this.#handleExpiry(),
    "connection.closed": () => this.#handleClose(),
    "session.created": () => {
      this.#closeMessage = SESSION_ENDED;
      this.#visit.showProblem();
    },
    error: ({ error }) => {
      const message = describeError(error, Boolean(this.sessionId));
      if (error.code === "token_ended" || !this.sessionId) this.#closeMessage = message;
      if (message && !this.#visit.id) this.#visit.showProblem(message);
    },
    "*": (event) => this.#visit.handleEvent(event),
  };

  /** @param {PageServices} services */
  constructor(services) {
    this.#services = services;
    this.#visit = this.#createVisit();
  }

  get sessionId() {
    return this.#session?.id;
  }

  /** Opens the session on the first user gesture, when the browser allows its greeting to play. */
  async connect() {
    this.#services.audioPlayer.unlock();
    // Input that waited for the connection could reach another person's visit.
    if (this.#session?.isLost) {
      throw new Error("The connection is lost. Try again once it is back.");
    }
    if (!this.#session) {
      this.#visitStarted = Promise.withResolvers();
      this.#closeMessage = SESSION_ENDED;
      const { listeners } = this.#services;
      this.#session = new RealtimeSession(() => this.#getQuery(), this.#handlers, ...listeners);
    }
    await this.#visitStarted.promise;
    return this.#session;
  }

  /** @param {string} type @param {object} [fields] */
  send(type, fields) {
    this.#session?.send(type, fields);
  }

  /** Clears the page immediately, and notifies the server as soon as it is reachable. */
  signOut() {
    this.#isSignedOut = true;
    this.#requireAnonymousVisit();
    this.#endVisit();
    setUserParameter(null);
    this.send("cuecard.sign_out");
  }

  /** @param {{ visit: string, user: string | null, name: string | null }} event */
  #startVisit({ visit: visitId, user, name }) {
    if (visitId === this.#visit.id) return;
    if (this.#pendingSignOut && (user || visitId === this.#pendingSignOut.visitId)) return;
    clearInterval(this.#pendingSignOut?.timer);
    this.#pendingSignOut = undefined;
    if (this.#visit.id) this.#endVisit();
    if (user) this.#isSignedOut = false;
    if (user !== getUserParameter()) setUserParameter(null);
    this.#visit.start(visitId, name ?? user);
    this.#visitStarted.resolve();
  }

  #endVisit() {
    if (this.#visit.id) this.#visitStarted = Promise.withResolvers();
    this.#visit.dispose();
    this.#visit = this.#createVisit();
    this.#services.onVisitEnd();
  }

  #endSession() {
    if (this.#isSignedOut) this.#requireAnonymousVisit();
    this.#endVisit();
    // The session may have ended because its user was erased, and `user` would create them again.
    setUserParameter(null);
  }

  #handleExpiry() {
    const [{ wasUsed }, user] = [this.#visit, getUserParameter()];
    this.#endSession();
    if (!wasUsed) return;
    const reopenAsUser = () => {
      setUserParameter(user);
      location.reload();
    };
    this.#visit.offerSignIn(user ? reopenAsUser : undefined);
  }

  #handleClose() {
    if (this.#session?.hasConnected) this.#endSession();
    this.#session = undefined;
    this.#visitStarted.resolve();
    this.#visit.showProblem(this.#closeMessage);
  }

  #requireAnonymousVisit() {
    this.#pendingSignOut ??= {
      visitId: this.#visit.id,
      timer: setInterval(() => this.send("cuecard.sign_out"), SIGN_OUT_RETRY_MS),
    };
  }

  #createVisit() {
    return new Visit({
      audioPlayer: this.#services.audioPlayer,
      capturePhoto: this.#services.capturePhoto,
      connect: () => this.connect(),
      send: (type, fields) => this.send(type, fields),
      signOut: () => this.signOut(),
    });
  }

  #getQuery() {
    const entries = Object.entries({ ...this.#services.getQuery(), user: getUserParameter() });
    return Object.fromEntries(entries.flatMap(([name, value]) => (value ? [[name, value]] : [])));
  }
}

const getUserParameter = () => new URLSearchParams(location.search).get("user");

/** Updates `user` in the URL, which a reload or a new session signs in.
 * @param {string | null} user */
function setUserParameter(user) {
  if (user === getUserParameter()) return;
  const url = new URL(location.href);
  if (user) url.searchParams.set("user", user);
  else url.searchParams.delete("user");
  history.replaceState(null, "", url);
}
