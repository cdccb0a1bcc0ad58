import { Camera } from "../media/camera.js";
import { describeDeviceError } from "../media/devices.js";
import { showDeviceProblem } from "../ui/device-problems.js";
import { $ } from "../ui/dom.js";
import { reportErrors } from "../ui/error-handler.js";

/** Controls the camera's button and preview. The camera stays on across visits. */
export class CameraControl {
  #camera = new Camera($("preview", HTMLVideoElement));
  #connect;
  #isStarting = false;

  /** @param {() => Promise<import("../api/realtime-session.js").RealtimeSession | undefined>} connect */
  constructor(connect) {
    this.#connect = connect;
    $("camera").onclick = reportErrors(() => (this.#camera.isOn ? this.stop() : this.start()));
  }

  async start() {
    if (this.#isStarting) return;
    this.#isStarting = true;
    try {
      const session = await this.#connect();
      if (session) await this.#openCamera(session);
    } finally {
      this.#isStarting = false;
    }
  }

  stop() {
    this.#camera.stop();
    this.#showStatus();
  }

  capturePhoto() {
    return this.#camera.capturePhoto();
  }

  /** @param {import("../api/realtime-session.js").RealtimeSession} session */
  async #openCamera(session) {
    this.#camera.stop();
    try {
      await this.#camera.start(
        (frame) => session.sendCameraFrame(frame),
        (problem) => this.#showStatus(problem),
      );
      this.#showStatus();
    } catch (error) {
      this.#camera.stop();
      this.#showStatus(describeDeviceError("camera", error));
    }
  }

  /** @param {string} [problem] */
  #showStatus(problem) {
    showDeviceProblem(
      "camera",
      problem,
      reportErrors(() => this.start()),
    );
    $("camera").ariaPressed = String(this.#camera.isOn);
    $("preview").hidden = !this.#camera.isOn;
    document.body.classList.toggle("camera-on", this.#camera.isOn);
  }
}
