import { closeDevice, openDevice, watchDevice } from "./devices.js";

const FRAME_INTERVAL_MS = 100;
const MAX_SIDE_PIXELS = 640;

/** Shows the camera in a preview, and emits its frames as JPEG. */
export class Camera {
  #preview;
  #canvas = document.createElement("canvas");
  /** @type {MediaStream | undefined} */ #stream;
  /** @type {number | undefined} */ #timer;

  /** @param {HTMLVideoElement} preview */
  constructor(preview) {
    this.#preview = preview;
    // iOS pauses a video on screen lock, which would freeze the last face in every frame.
    preview.onpause = () => this.isOn && preview.play().catch(console.warn);
  }

  /** @param {(base64: string) => void} onFrame
   * @param {import("./devices.js").ProblemListener} onProblem */
  async start(onFrame, onProblem) {
    const video = { facingMode: "user", width: { ideal: MAX_SIDE_PIXELS } };
    this.#preview.srcObject = this.#stream = await openDevice("camera", { video });
    watchDevice("camera", this.#stream, () => this.stop(), onProblem);
    await this.#preview.play();
    const encodeFrame = () => this.#drawFrame().toDataURL("image/jpeg", 0.85).split(",")[1];
    this.#timer = setInterval(() => onFrame(encodeFrame()), FRAME_INTERVAL_MS);
  }

  /** @returns {Promise<Blob>} */
  capturePhoto() {
    return new Promise((resolve, reject) => {
      const error = new Error("The camera gave no picture.");
      this.#drawFrame().toBlob(
        (blob) => (blob ? resolve(blob) : reject(error)),
        "image/jpeg",
        0.95,
      );
    });
  }

  stop() {
    clearInterval(this.#timer);
    closeDevice(this.#stream);
    [this.#preview.srcObject, this.#stream] = [null, undefined];
  }

  get isOn() {
    return this.#stream !== undefined;
  }

  #drawFrame() {
    const { videoWidth, videoHeight } = this.#preview;
    const scale = Math.min(1, MAX_SIDE_PIXELS / Math.max(videoWidth, videoHeight));
    const [width, height] = [videoWidth * scale, videoHeight * scale];
    const canvas = Object.assign(this.#canvas, { width, height });
    canvas.getContext("2d")?.drawImage(this.#preview, 0, 0, width, height);
    return canvas;
  }
}
