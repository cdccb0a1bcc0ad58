import { resumeWhenSuspended } from "./audio-context.js";

const SAMPLE_RATE_HZ = 24000;
// Leaves time for a reply's first visemes to arrive.
const START_DELAY_SECONDS = 0.02;
const CHUNK_RETENTION_SECONDS = 1;
const PAUSED_MESSAGE = "Sound is paused. Touch the screen to hear it.";

/** Plays chunks of 16-bit PCM back to back, and tracks the playhead within each reply. */
export class AudioPlayer {
  #context = new AudioContext({ sampleRate: SAMPLE_RATE_HZ });
  /** @type {{ source: AudioBufferSourceNode, replyId: string, offsetSeconds: number, startTime: number, endTime: number }[]} */
  #chunks = [];
  #replyId = "";
  #queueEndTime = 0;
  #queuedSeconds = 0;
  #isUnlocked = false;
  #onProblem;

  /** @param {import("./devices.js").ProblemListener} onProblem */
  constructor(onProblem) {
    this.#onProblem = onProblem;
  }

  /** Enables playback. Autoplay policies require a call from a click or a key press. */
  unlock() {
    if (this.#isUnlocked) return;
    this.#isUnlocked = true;
    resumeWhenSuspended(this.#context, (isStalled) =>
      this.#onProblem(isStalled ? PAUSED_MESSAGE : undefined),
    );
  }

  /** @param {string} replyId */
  beginReply(replyId) {
    [this.#replyId, this.#queuedSeconds] = [replyId, 0];
  }

  /** @param {Int16Array} pcm */
  play(pcm) {
    const context = this.#context;
    const offsetSeconds = this.#queuedSeconds;
    this.#queuedSeconds += pcm.length / SAMPLE_RATE_HZ;
    if (context.state !== "running") return;
    const buffer = context.createBuffer(1, pcm.length, SAMPLE_RATE_HZ);
    buffer.copyToChannel(
      Float32Array.from(pcm, (sample) => sample / 32768),
      0,
    );
    const source = new AudioBufferSourceNode(context, { buffer });
    source.connect(context.destination);
    const startTime =
      this.#queueEndTime < context.currentTime
        ? context.currentTime + START_DELAY_SECONDS
        : this.#queueEndTime;
    source.start(startTime);
    this.#queueEndTime = startTime + buffer.duration;
    this.#chunks = this.#chunks.filter(
      ({ endTime }) => endTime > context.currentTime - CHUNK_RETENTION_SECONDS,
    );
    this.#chunks.push({
      source,
      replyId: this.#replyId,
      offsetSeconds,
      startTime,
      endTime: this.#queueEndTime,
    });
  }

  /**
   * Returns the reply and offset that are audible at `timestampMs`, allowing for output latency.
   * @param {number} timestampMs on the clock of `performance.now()`
   */
  getPlayhead(timestampMs) {
    const { contextTime = 0, performanceTime = 0 } = this.#context.getOutputTimestamp();
    const time = contextTime + (timestampMs - performanceTime) / 1000;
    const chunk = this.#chunks.find(
      ({ startTime, endTime }) => startTime <= time && time < endTime,
    );
    return (
      chunk && {
        replyId: chunk.replyId,
        offsetMs: (chunk.offsetSeconds + time - chunk.startTime) * 1000,
      }
    );
  }

  /** Stops playback immediately. @returns {number} milliseconds of the reply that were played */
  flush() {
    const unplayedSeconds = Math.max(0, this.#queueEndTime - this.#context.currentTime);
    for (const { source } of this.#chunks.splice(0)) source.stop();
    this.#queueEndTime = 0;
    return Math.max(0, Math.floor((this.#queuedSeconds - unplayedSeconds) * 1000));
  }
}
