import { describeDeviceError } from "../media/devices.js";
import { Microphone } from "../media/microphone.js";
import { showDeviceProblem } from "../ui/device-problems.js";
import { $ } from "../ui/dom.js";
import { reportErrors } from "../ui/error-handler.js";

/** @typedef {import("../api/realtime-session.js").RealtimeSession} RealtimeSession */

/** Controls the microphone's button and level meter, in toggle or push-to-talk mode. */
export class MicrophoneControl {
  #microphone = new Microphone();
  #button = $("microphone", HTMLButtonElement);
  #isPushToTalk;
  #connect;
  #onChange;
  #isPressed = false;
  /** @type {RealtimeSession | undefined} */ #session;
  /** @type {Promise<void> | undefined} */ #pendingOpen;

  /** @param {boolean} isPushToTalk @param {() => Promise<RealtimeSession | undefined>} connect
   * @param {() => void} onChange */
  constructor(isPushToTalk, connect, onChange) {
    this.#isPushToTalk = isPushToTalk;
    this.#connect = connect;
    this.#onChange = onChange;
    if (isPushToTalk) this.#bindPushToTalk();
    else
      this.#button.onclick = reportErrors(() =>
        this.#microphone.isOn ? this.stop() : this.start(),
      );
  }

  get isSending() {
    return this.#microphone.isOn && (this.#isPressed || !this.#isPushToTalk);
  }

  async start() {
    if (!this.#microphone.isOn) this.#pendingOpen ??= this.#openMicrophone();
    await this.#pendingOpen?.finally(() => {
      this.#pendingOpen = undefined;
    });
    this.render();
  }

  stop() {
    this.#microphone.stop();
    this.#showProblem();
  }

  render() {
    const [offLabel, onLabel] = this.#isPushToTalk
      ? ["Hold to talk", "Let go to send"]
      : ["Start talking", "Mute"];
    this.#button.textContent = this.isSending ? onLabel : offLabel;
    this.#button.classList.toggle("primary", !this.isSending);
    $("level").style.setProperty("--level", "0");
    document.body.classList.toggle("microphone-on", this.#microphone.isOn);
    this.#onChange();
  }

  async #openMicrophone() {
    this.#session = await this.#connect();
    if (!this.#session) return;
    if (this.#isPushToTalk) this.#session.enablePushToTalk();
    try {
      await this.#microphone.start(
        (frame, sampleRate) => this.#sendFrame(frame, sampleRate),
        (problem) => this.#showProblem(problem),
      );
      if (this.#microphone.isOn) this.#showProblem();
    } catch (error) {
      this.#microphone.stop();
      this.#showProblem(describeDeviceError("microphone", error));
    }
  }

  /** @param {Int16Array} frame @param {number} sampleRate */
  #sendFrame(frame, sampleRate) {
    if (!this.isSending) return;
    this.#session?.sendAudio(frame, sampleRate);
    $("level").style.setProperty("--level", Math.sqrt(Math.max(0, ...frame) / 32768).toFixed(2));
  }

  /** @param {string} [problem] */
  #showProblem(problem) {
    const reopen = reportErrors(() => {
      this.#microphone.stop();
      return this.start();
    });
    showDeviceProblem("microphone", problem, reopen);
    this.render();
  }

  /** The microphone stays open between presses, or the first word of each would be lost. */
  #bindPushToTalk() {
    const handlePress = reportErrors(() => {
      this.#isPressed = true;
      return this.start();
    });
    const handleRelease = () => {
      if (this.isSending) this.#session?.send("input_audio_buffer.commit");
      this.#isPressed = false;
      this.render();
    };
    /** @param {(event: Event) => void} handler @returns {(event: KeyboardEvent) => void} */
    const createKeyHandler = (handler) => (event) => {
      if ([" ", "Enter"].includes(event.key) && !event.repeat) handler(event);
    };
    Object.assign(this.#button, {
      onpointerdown: handlePress,
      onkeydown: createKeyHandler(handlePress),
    });
    // Without pointer capture, a layout shift under the finger would end the turn.
    this.#button.addEventListener("pointerdown", (event) => {
      this.#button.setPointerCapture(event.pointerId);
    });
    Object.assign(this.#button, {
      onpointerup: handleRelease,
      onpointercancel: handleRelease,
      onblur: handleRelease,
    });
    Object.assign(this.#button, {
      onkeyup: createKeyHandler(handleRelease),
      oncontextmenu: () => false,
    });
  }
}
