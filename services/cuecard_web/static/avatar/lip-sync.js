/** @typedef {Record<string, number>} Visemes the weight of each viseme; they sum to at most 1 */
/** @typedef {{ reply: string, visemes: [number, string, number][], gestures: [number, string][] }} Timeline */

// How far each viseme parts the lips.
/** @type {Visemes} */
const MOUTH_OPENINGS = {
  FF: 0.12,
  TH: 0.3,
  DD: 0.3,
  kk: 0.4,
  CH: 0.3,
  SS: 0.18,
  nn: 0.25,
  RR: 0.35,
  aa: 1,
  E: 0.65,
  I: 0.42,
  O: 0.8,
  U: 0.4,
};
// Coarticulation: each viseme fades in before its phoneme starts, and out after it ends.
const BLEND_MS = 45;
const MIN_CLOSURE_MS = 25;
const MAX_TIMELINES = 3;

/** @param {Visemes} visemes */
export const computeMouthOpening = (visemes) =>
  Object.entries(visemes).reduce(
    (sum, [name, weight]) => sum + weight * (MOUTH_OPENINGS[name] ?? 0),
    0,
  );

/** Stores each reply's viseme timeline, and samples it at the audio playhead. */
export class LipSync {
  /** @type {Map<string, Timeline>} */ #timelines = new Map();

  /** @param {Timeline} chunk */
  addTimeline(chunk) {
    const timeline = this.#timelines.get(chunk.reply) ?? { ...chunk, visemes: [], gestures: [] };
    timeline.visemes.push(...chunk.visemes);
    timeline.gestures.push(...chunk.gestures);
    this.#timelines.set(chunk.reply, timeline);
    if (this.#timelines.size > MAX_TIMELINES)
      this.#timelines.delete([...this.#timelines.keys()][0]);
  }

  /**
   * Returns the viseme weights at `playhead`, and consumes the gestures that are due.
   * @param {{ replyId: string, offsetMs: number } | undefined} playhead @param {number} frameMs
   */
  sample(playhead, frameMs) {
    const timeline = playhead && this.#timelines.get(playhead.replyId);
    if (!timeline) return { visemes: {}, gestures: [] };
    const dueGestures = timeline.gestures.filter(([timeMs]) => timeMs <= playhead.offsetMs);
    timeline.gestures = timeline.gestures.slice(dueGestures.length);
    const visemes = blendVisemes(
      timeline.visemes,
      playhead.offsetMs,
      Math.max(frameMs, MIN_CLOSURE_MS),
    );
    return { visemes, gestures: dueGestures.map(([, gesture]) => gesture) };
  }
}

/** @param {Timeline["visemes"]} keyframes @param {number} offsetMs @param {number} frameMs
 * @returns {Visemes} */
function blendVisemes(keyframes, offsetMs, frameMs) {
  /** @type {Visemes} */ const weights = {};
  const firstIndex = Math.max(
    0,
    keyframes.findLastIndex(([timeMs]) => timeMs <= offsetMs - BLEND_MS - frameMs),
  );
  for (
    let index = firstIndex;
    index < keyframes.length && keyframes[index][0] < offsetMs + BLEND_MS + frameMs;
    index++
  ) {
    const [startMs, viseme, weight] = keyframes[index];
    const endMs = keyframes[index + 1]?.[0] ?? Number.POSITIVE_INFINITY;
    // Blending must not open a p, b or m, and a low frame rate must not skip one.
    const paddingMs = Math.max(0, frameMs - (endMs - startMs)) / 2;
    if (viseme === "PP" && startMs - paddingMs <= offsetMs && offsetMs < endMs + paddingMs)
      return { PP: 1 };
    const overlapMs = Math.min(endMs, offsetMs + BLEND_MS) - Math.max(startMs, offsetMs - BLEND_MS);
    if (overlapMs > 0)
      weights[viseme] = (weights[viseme] ?? 0) + (weight * overlapMs) / (2 * BLEND_MS);
  }
  return weights;
}
