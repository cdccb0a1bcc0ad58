import { $ } from "../ui/dom.js";
import { reportErrors } from "../ui/error-handler.js";

const RETRY_DELAY_MS = 1000;

/** @typedef {{ id: string, visit?: string, text: string, displayed?: object }} Message */

/** Sends typed messages, and resends each until it is accepted. The server drops duplicates. */
export class Composer {
  #input = $("text", HTMLInputElement);
  /** @type {Map<string, Message>} */ #unacceptedMessages = new Map();
  #visit;
  #send;
  #captions;

  /** @type {import("../api/realtime-session.js").Handlers} */
  handlers = {
    "cuecard.message.accepted": ({ id }) => this.#unacceptedMessages.delete(id),
    "cuecard.resumable": () => this.#resendMessages(),
    error: ({ error }) => {
      if (error.code !== "unavailable" || !this.#unacceptedMessages.has(error.event_id)) return;
      setTimeout(() => this.#visit.signal.aborted || this.#resendMessages(), RETRY_DELAY_MS);
    },
  };

  /**
   * @param {import("./visit.js").Visit} visit
   * @param {import("./visit.js").VisitServices} services
   * @param {import("../ui/captions.js").Captions} captions
   */
  constructor(visit, { send }, captions) {
    this.#visit = visit;
    this.#send = send;
    this.#captions = captions;
    $("compose").onsubmit = reportErrors(() => this.#submit());
  }

  async #submit() {
    // Read before connecting, since a caption that arrives meanwhile has not been answered.
    const displayed = this.#captions.getDisplayedReply();
    if (this.#input.value.trim() && !(await this.#visit.connect())) return;
    const text = this.#input.value.trim().toWellFormed();
    this.#input.value = "";
    if (!text) return;
    const message = { id: generateMessageId(), visit: this.#visit.id, text, displayed };
    this.#unacceptedMessages.set(message.id, message);
    this.#visit.wasUsed = true;
    this.#captions.addPendingLine(message.id, text);
    this.#sendMessage(message);
  }

  #resendMessages() {
    for (const message of this.#unacceptedMessages.values()) this.#sendMessage(message);
  }

  /** @param {Message} message */
  #sendMessage(message) {
    this.#send("cuecard.message", { ...message, event_id: message.id });
  }
}

/** Avoids `crypto.randomUUID`, which is missing on plain HTTP, where only typing works. */
const generateMessageId = () =>
  `i_${crypto.getRandomValues(new BigUint64Array(1))[0].toString(16)}`;
