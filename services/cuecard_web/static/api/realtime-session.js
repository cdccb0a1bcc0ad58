import { encodePcm, openRealtimeSocket, sendRequest, UnauthorizedError } from "./rest-client.js";

const MAX_BUFFERED_BYTES = 16_000;
const MIN_RETRY_DELAY_MS = 250;
const MAX_RETRY_DELAY_MS = 5000;
const RESUME_TIMEOUT_MS = 60_000;
const PING_INTERVAL_MS = 500;
const MAX_IDLE_INTERVALS = 3;
const MAX_HANDSHAKE_INTERVALS = 20;
const FINAL_CLOSE_CODES = [1000, 1008];
const CONNECTION_LOST_CLOSE_CODE = 4000;

/** @typedef {Record<string, (event: any) => void>} Handlers */

/**
 * A Realtime session that reconnects and resumes when its WebSocket breaks. Besides the server's
 * events, it dispatches `connection.connecting`, `connection.lost`, `connection.closed`, and
 * `connection.expired` once it is too late to resume. A handler named `*` receives every event.
 */
export class RealtimeSession {
  /** @type {WebSocket | undefined} */ #socket;
  /** @type {number | undefined} */ #inputSampleRate;
  /** @type {number | undefined} */ #pingTimer;
  /** @type {number | undefined} */ #expiryTimer;
  #getQuery;
  #listeners;
  #resumeToken = "new";
  #retryDelayMs = MIN_RETRY_DELAY_MS;
  #isPushToTalk = false;
  #isClosed = false;
  /** @type {PromiseWithResolvers<void>} */ #connected = Promise.withResolvers();
  /** The session's id, while it is connected. @type {string | undefined} */ id;
  hasConnected = false;
  /** Whether the session has connected before and the server is now unreachable. */
  isLost = false;

  /**
   * @param {Record<string, string> | (() => Record<string, string>)} query read at each connection
   * @param {Handlers[]} listeners
   */
  constructor(query, ...listeners) {
    this.#getQuery = typeof query === "function" ? query : () => query;
    this.#listeners = listeners;
    this.#dispatch({ type: "connection.connecting" });
    this.#connect();
  }

  /** Resolves when the session is connected or closed. */
  get ready() {
    return this.#connected.promise;
  }

  /** @param {Int16Array} frame @param {number} sampleRate */
  sendAudio(frame, sampleRate) {
    if (!this.id) return;
    if (sampleRate !== this.#inputSampleRate) {
      this.#inputSampleRate = sampleRate;
      this.#updateInputConfig({ format: { type: "audio/pcm", rate: sampleRate } });
    }
    this.send("input_audio_buffer.append", { audio: encodePcm(frame) });
  }

  /** Drops the frame under backpressure, since audio has priority and a late frame is useless.
   * @param {string} image */
  sendCameraFrame(image) {
    if ((this.#socket?.bufferedAmount ?? 0) > MAX_BUFFERED_BYTES) return;
    this.send("cuecard.camera.frame", { image });
  }

  /** Disables the server's turn detection, so that only a commit ends a spoken turn. */
  enablePushToTalk() {
    this.#isPushToTalk = true;
    this.#updateInputConfig({ turn_detection: null });
  }

  /** @param {string} text */
  sendText(text) {
    const item = { type: "message", role: "user", content: [{ type: "input_text", text }] };
    this.send("conversation.item.create", { item });
    this.send("response.create");
  }

  /** @param {string} type @param {object} [fields] */
  send(type, fields) {
    if (this.id && this.#socket?.readyState === WebSocket.OPEN) {
      this.#socket.send(JSON.stringify({ type, ...fields }));
    }
  }

  close() {
    this.#isClosed = true;
    this.#closeSocket(1000);
    this.#connected.resolve();
    clearTimeout(this.#expiryTimer);
    this.#dispatch({ type: "connection.closed" });
  }

  #connect() {
    const socket = openRealtimeSocket({
      ...this.#getQuery(),
      events: "cuecard",
      resume: this.#resumeToken,
    });
    let [isSessionGone, idleIntervals] = [false, 0];
    this.#socket = socket;
    socket.onmessage = ({ data }) => {
      const event = JSON.parse(data);
      idleIntervals = 0;
      isSessionGone ||= event.error?.code === "session_gone";
      if (event.type === "session.created") this.#handleSessionCreated(event.session.id);
      if (event.type === "cuecard.resumable") this.#resumeToken = event.key;
      if (isSessionGone) return;
      if (event.type === "error") console.warn(event.error.message);
      this.#dispatch(event);
    };
    socket.onclose = ({ code }) => {
      if (isSessionGone) this.#replaceSession();
      else if (FINAL_CLOSE_CODES.includes(code)) this.close();
      else this.#reconnect();
    };
    // A browser can take minutes to detect a dead connection.
    this.#pingTimer = setInterval(() => {
      if (idleIntervals > (this.id ? MAX_IDLE_INTERVALS : MAX_HANDSHAKE_INTERVALS))
        return this.#reconnect();
      if (idleIntervals++) this.send("cuecard.ping");
    }, PING_INTERVAL_MS);
  }

  /** @param {string} id */
  #handleSessionCreated(id) {
    [this.id, this.#inputSampleRate, this.#retryDelayMs] = [id, undefined, MIN_RETRY_DELAY_MS];
    [this.hasConnected, this.isLost] = [true, false];
    clearTimeout(this.#expiryTimer);
    if (this.#isPushToTalk) this.enablePushToTalk();
    this.#connected.resolve();
  }

  async #reconnect() {
    if (this.id) {
      this.#connected = Promise.withResolvers();
      this.#expiryTimer = setTimeout(() => {
        this.#expireSession();
        // A connection attempt in progress carries the expired resume token.
        if (this.#socket) this.#reconnect();
      }, RESUME_TIMEOUT_MS);
    }
    const wasRejected = !this.id;
    this.isLost = this.hasConnected;
    this.#closeSocket(CONNECTION_LOST_CLOSE_CODE);
    this.#dispatch({ type: "connection.lost" });
    await new Promise((resolve) => setTimeout(resolve, this.#retryDelayMs * (0.5 + Math.random())));
    this.#retryDelayMs = Math.min(2 * this.#retryDelayMs, MAX_RETRY_DELAY_MS);
    // A browser does not report why a WebSocket handshake was rejected, so a REST request checks.
    const authError = wasRejected && (await sendRequest("me").catch((error) => error));
    if (authError instanceof UnauthorizedError) {
      this.#dispatch({ type: "error", error: { code: "token_ended", message: authError.message } });
      this.close();
    } else if (!this.#isClosed) this.#connect();
  }

  /** Opens a new session without backoff, since the server has just responded. */
  #replaceSession() {
    this.#closeSocket(CONNECTION_LOST_CLOSE_CODE);
    this.isLost = false;
    this.#expireSession();
    this.#connect();
  }

  /** Discards the resume token, even if a server that detected the break late still accepts it. */
  #expireSession() {
    clearTimeout(this.#expiryTimer);
    this.#resumeToken = "new";
    this.#dispatch({ type: "connection.expired" });
  }

  /** @param {number} code */
  #closeSocket(code) {
    clearInterval(this.#pingTimer);
    if (this.#socket) Object.assign(this.#socket, { onmessage: null, onclose: null }).close(code);
    this.id = this.#socket = undefined;
  }

  /** @param {object} input */
  #updateInputConfig(input) {
    this.send("session.update", { session: { type: "realtime", audio: { input } } });
  }

  /** @param {{ type: string, error?: object }} event */
  #dispatch(event) {
    for (const handlers of this.#listeners) {
      handlers[event.type]?.(event);
      handlers["*"]?.(event);
    }
  }
}
