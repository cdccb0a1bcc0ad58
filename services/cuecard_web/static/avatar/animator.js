import { computeMouthOpening } from "./lip-sync.js";

/**
 * One animation frame, for any rig. Angles are in radians, and other channels range up to about 1.
 * Positive `yaw` and `gazeX` point to the screen's right, and positive `pitch` lowers the head.
 * @typedef {typeof REST_VALUES & { visemes: import("./lip-sync.js").Visemes, blink: number, breath: number, seconds: number }} Frame
 * @typedef {{ state?: string, attentive?: boolean, expression?: string, gaze?: number[] }} Pose
 * @typedef {Partial<typeof REST_VALUES>} ChannelValues
 */
const REST_VALUES = {
  smile: 0,
  brows: 0,
  worry: 0,
  squint: 0,
  gazeX: 0,
  gazeY: 0,
  yaw: 0,
  pitch: 0,
  roll: 0,
  lean: 0,
  wave: 0,
  cheer: 0,
  ponder: 0,
};
const CHANNELS = /** @type {(keyof typeof REST_VALUES)[]} */ (Object.keys(REST_VALUES));
const FACE_CHANNELS = ["smile", "brows", "worry", "squint", "gazeX", "gazeY"];

/** @type {Record<string, ChannelValues>} */
const EXPRESSIONS = {
  neutral: { smile: 0.15 },
  friendly: { smile: 0.6, brows: 0.1 },
  happy: { smile: 1, brows: 0.5, squint: 0.6 },
  curious: { smile: 0.1, brows: 0.6 },
  concerned: { smile: -0.1, worry: 0.9 },
};
/** @type {Record<string, ChannelValues>} */
const POSTURES = {
  listening: { roll: 0.05 },
  attentive: { roll: 0.11, lean: 1, brows: 0.35 },
  thinking: { roll: -0.09, pitch: -0.05, ponder: 1 },
  speaking: {},
};
/** Each gesture has a duration in seconds, and a function from progress (0 to 1) to offsets.
 * @type {Record<string, [number, (progress: number) => ChannelValues]>} */
const GESTURES = {
  nod: [0.7, (progress) => ({ pitch: 0.16 * Math.sin(progress * 3 * Math.PI) ** 2 })],
  shake: [1, (progress) => ({ yaw: 0.25 * Math.sin(progress * 4 * Math.PI) })],
  tilt: [1.6, () => ({ roll: 0.16 })],
  brows: [1.3, () => ({ brows: 0.7, roll: -0.05 })],
  wave: [2, () => ({ wave: 1, smile: 0.3, brows: 0.3 })],
  cheer: [1.4, () => ({ cheer: 1, pitch: -0.06 })],
};
const BLINK_SECONDS = 0.18;

/** Blends poses, gestures and idle motion into smoothed animation frames. */
export class Animator {
  #values = { ...REST_VALUES, ...EXPRESSIONS.friendly };
  /** @type {Pose} */ #pose = {};
  /** @type {{ name: string, startTime: number }[]} */ #gestures = [];
  #seconds = 0;
  #nextBlinkTime = 2;
  #saccade = { x: 0, y: 0, endTime: 0 };
  #nextNodTime = 0;
  #reducedMotion;

  /** @param {MediaQueryList} reducedMotion if it matches, only the face moves */
  constructor(reducedMotion) {
    this.#reducedMotion = reducedMotion;
  }

  /** @param {Pose} pose */
  setPose(pose) {
    if (pose.state !== this.#pose.state)
      this.#nextBlinkTime = Math.min(this.#nextBlinkTime, this.#seconds);
    if (!this.#pose.attentive) this.#nextNodTime = this.#seconds + 1.5;
    this.#pose = pose;
  }

  /** @param {number} elapsedSeconds @param {import("./lip-sync.js").Visemes} visemes
   * @param {string[]} gestures @returns {Frame} */
  advanceFrame(elapsedSeconds, visemes, gestures) {
    this.#seconds += elapsedSeconds;
    const [seconds, isMotionReduced] = [this.#seconds, this.#reducedMotion.matches];
    if (this.#pose.attentive && seconds > this.#nextNodTime) {
      this.#nextNodTime = seconds + 2 + 2 * Math.random();
      this.#gestures.push({ name: "nod", startTime: seconds });
    }
    this.#gestures.push(...gestures.map((name) => ({ name, startTime: seconds })));
    const layers = [
      ...this.#getPoseLayers(),
      ...this.#advanceGestures(),
      isMotionReduced ? {} : this.#advanceIdleMotion(visemes),
    ];
    for (const channel of CHANNELS) {
      const sum = layers.reduce((total, layer) => total + (layer[channel] ?? 0), 0);
      const target = isMotionReduced && !FACE_CHANNELS.includes(channel) ? 0 : Math.min(sum, 1);
      const smoothingRate = channel.startsWith("gaze") ? 22 : 8;
      this.#values[channel] +=
        (target - this.#values[channel]) * (1 - Math.exp(-smoothingRate * elapsedSeconds));
    }
    const breath = isMotionReduced ? 0 : Math.sin(seconds * 1.5);
    return { ...this.#values, visemes, blink: this.#advanceBlink(), breath, seconds };
  }

  /** @returns {ChannelValues[]} */
  #getPoseLayers() {
    const { state = "", attentive, expression = "friendly", gaze: [x, y] = [0, 0] } = this.#pose;
    // The agent's right is the screen's left.
    const gazeLayer = { gazeX: -x, gazeY: y, yaw: -x * 0.3, pitch: -y * 0.12 };
    return [EXPRESSIONS[expression], POSTURES[attentive ? "attentive" : state] ?? {}, gazeLayer];
  }

  /** @returns {ChannelValues[]} */
  #advanceGestures() {
    /** @param {{ name: string, startTime: number }} gesture */
    const getProgress = ({ name, startTime }) => (this.#seconds - startTime) / GESTURES[name][0];
    this.#gestures = this.#gestures.filter((gesture) => getProgress(gesture) < 1);
    return this.#gestures.map((gesture) => GESTURES[gesture.name][1](getProgress(gesture)));
  }

  /** @param {import("./lip-sync.js").Visemes} visemes @returns {ChannelValues} */
  #advanceIdleMotion(visemes) {
    const [seconds, mouthOpening] = [this.#seconds, computeMouthOpening(visemes)];
    if (seconds > this.#saccade.endTime) {
      const [x, y] = [Math.random() - 0.5, Math.random() - 0.5];
      this.#saccade = { x: x * 0.22, y: y * 0.12, endTime: seconds + 0.6 + 2 * Math.random() };
    }
    const sway = this.#pose.state === "speaking" ? 2 : 1;
    return {
      gazeX: this.#saccade.x,
      gazeY: this.#saccade.y,
      yaw: sway * 0.025 * (Math.sin(seconds * 0.7) + Math.sin(seconds * 1.7) / 2),
      roll: sway * 0.012 * Math.sin(seconds * 0.9),
      pitch: mouthOpening * -0.05,
      brows: mouthOpening * 0.3,
    };
  }

  #advanceBlink() {
    const progress = (this.#seconds - this.#nextBlinkTime) / BLINK_SECONDS;
    if (progress > 1) this.#nextBlinkTime = this.#seconds + 1.5 + 4 * Math.random();
    return progress > 0 && progress < 1 ? Math.sin(progress * Math.PI) : 0;
  }
}
