import { h } from "./dom.js";

const MAX_LINES = 200;

/** Shows the conversation's transcript, one line per item. */
export class Captions {
  #element;
  /** @type {Map<string, HTMLElement>} */ #lines = new Map();
  /** @type {string | undefined} */ #visitId;
  #replyId = "";

  /** @param {HTMLElement} element */
  constructor(element) {
    this.#element = element;
    // A message that appears below shrinks the captions, and must not hide the last line.
    new ResizeObserver(() => this.#scrollToEnd()).observe(element);
  }

  /** The handlers for an element that lasts one visit.
   * @type {import("../api/realtime-session.js").Handlers} */
  lineHandlers = {
    "conversation.item.added": ({ item: { id, role, content } }) =>
      this.#addLine(id, role, content[0]?.text ?? content[0]?.transcript),
    "conversation.item.deleted": ({ item_id }) => this.#removeLine(item_id),
    "response.output_audio_transcript.delta": ({ item_id, delta }) =>
      this.#appendText(item_id, delta),
    "response.output_text.delta": ({ item_id, delta }) => this.#appendText(item_id, delta),
    "response.done": ({ response: { status, output } }) => {
      const { text, transcript } = output[0].content[0];
      if (status === "cancelled") this.#truncateLine(output[0].id, transcript ?? text);
      this.#element.ariaBusy = "false";
    },
    // Without `aria-busy`, each new clause would interrupt a screen reader.
    "response.created": ({ response }) => {
      this.#replyId = response.id;
      this.#element.ariaBusy = "true";
    },
    "connection.lost": () => Object.assign(this.#element, { ariaBusy: "false" }),
  };

  /** The handlers for an element that is reused across visits.
   * @type {import("../api/realtime-session.js").Handlers} */
  handlers = {
    ...this.lineHandlers,
    "cuecard.visit": ({ visit }) => this.#startVisit(visit),
    "cuecard.resumable": ({ visit }) => this.#startVisit(visit),
    "connection.expired": () => this.#startVisit(""),
    "connection.closed": () => this.#startVisit(""),
  };

  /** Shows a message until the server's item with the same `id` replaces it.
   * @param {string} id @param {string} text */
  addPendingLine(id, text) {
    this.#addLine(id, "user pending", text);
  }

  /** Returns how much of the latest reply is on the screen, in code points. */
  getDisplayedReply() {
    const text = this.#lines.get(this.#replyId)?.textContent;
    return text ? { item_id: this.#replyId, characters: [...text].length } : undefined;
  }

  /** Clears the previous visit's lines when `visitId` changes. @param {string} visitId */
  #startVisit(visitId) {
    if (visitId === this.#visitId) return;
    this.#visitId = visitId;
    this.#lines.clear();
    this.#element.replaceChildren();
  }

  /** @param {string} id @param {string} role */
  #addLine(id, role, text = "") {
    const line = h("p", role);
    this.#removeLine(id);
    this.#lines.set(id, line);
    this.#element.append(line);
    if (this.#lines.size > MAX_LINES) this.#removeLine([...this.#lines.keys()][0]);
    this.#appendText(id, text);
  }

  /** @param {string} id @param {string} text */
  #appendText(id, text) {
    if (text) this.#lines.get(id)?.append(text);
    this.#scrollToEnd();
  }

  #scrollToEnd() {
    this.#element.scrollTop = this.#element.scrollHeight;
  }

  /** Replaces an interrupted reply with the text that was played.
   * @param {string} id @param {string} playedText */
  #truncateLine(id, playedText) {
    const line = this.#lines.get(id);
    if (!line || !playedText) return this.#removeLine(id);
    line.textContent = playedText;
    line.classList.add("cut-off");
  }

  /** @param {string} id */
  #removeLine(id) {
    this.#lines.get(id)?.remove();
    this.#lines.delete(id);
  }
}
