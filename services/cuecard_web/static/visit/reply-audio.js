import { decodePcm } from "../api/rest-client.js";

/** Plays the replies of one visit, and stops playback when that visit ends. */
export class ReplyAudio {
  #audioPlayer;
  #send;
  /** @type {string | undefined} */ #replyId;

  /** @type {import("../api/realtime-session.js").Handlers} */
  handlers = {
    "response.created": ({ response }) => {
      this.#replyId = response.id;
      this.#audioPlayer.beginReply(response.id);
    },
    "response.output_audio.delta": ({ response_id, delta }) => {
      if (response_id === this.#replyId) this.#audioPlayer.play(decodePcm(delta));
    },
    "response.done": ({ response: { id, status } }) => {
      if (id !== this.#replyId || status === "completed") return;
      const truncation = { item_id: id, content_index: 0, audio_end_ms: this.#audioPlayer.flush() };
      this.#send("conversation.item.truncate", truncation);
    },
    "connection.lost": () => this.#audioPlayer.flush(),
  };

  /** @param {import("./visit.js").VisitServices} services @param {AbortSignal} signal */
  constructor({ audioPlayer, send }, signal) {
    this.#audioPlayer = audioPlayer;
    this.#send = send;
    signal.addEventListener("abort", () => audioPlayer.flush());
  }
}
