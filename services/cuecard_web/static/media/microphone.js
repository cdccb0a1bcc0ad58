import { resumeWhenSuspended } from "./audio-context.js";
import { closeDevice, openDevice, watchDevice } from "./devices.js";

const PAUSED_MESSAGE = "The microphone is paused. Touch the screen to go on.";

/** Captures at the device's native sample rate, which all browsers allow. The server resamples. */
export class Microphone {
  /** @type {AudioContext | undefined} */ #context;
  /** @type {MediaStream | undefined} */ #stream;

  /**
   * @param {(frame: Int16Array, sampleRate: number) => void} onFrame
   * @param {import("./devices.js").ProblemListener} onProblem
   */
  async start(onFrame, onProblem) {
    const audio = { channelCount: 1, echoCancellation: true, noiseSuppression: true };
    const stream = await openDevice("microphone", { audio });
    const context = new AudioContext();
    [this.#stream, this.#context] = [stream, context];
    watchDevice("microphone", stream, () => this.stop(), onProblem);
    await context.audioWorklet.addModule(new URL("capture-worklet.js", import.meta.url));
    if (this.#context !== context) return;
    const captureNode = new AudioWorkletNode(context, "capture", { numberOfOutputs: 0 });
    captureNode.port.onmessage = ({ data }) => onFrame(data, context.sampleRate);
    context.createMediaStreamSource(stream).connect(captureNode);
    resumeWhenSuspended(context, (isStalled) => onProblem(isStalled ? PAUSED_MESSAGE : undefined));
  }

  stop() {
    closeDevice(this.#stream);
    this.#context?.close();
    this.#stream = this.#context = undefined;
  }

  get isOn() {
    return this.#stream !== undefined;
  }
}
