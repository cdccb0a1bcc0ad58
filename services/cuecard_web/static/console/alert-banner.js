import { sendRequest } from "../api/rest-client.js";
import { h } from "../ui/dom.js";
import { createAcknowledgeButton, createSessionLink, describeAlert } from "./alerts.js";
import { renderIfChanged } from "./components.js";

const CHIME_HERTZ = 880;
const CHIME_SECONDS = 0.6;
const CHIME_INTERVAL_MS = 30_000;

/** Shows unacknowledged alerts above every section, and in the title of a hidden tab. */
export class AlertBanner {
  #element;
  #isEnabled;
  #title = document.title;
  #isRefreshing = false;
  #chimedAtMs = Number.NEGATIVE_INFINITY;
  /** @type {any[]} */ #alerts = [];
  /** @type {AudioContext | undefined} */ #audioContext;

  /** @param {HTMLElement} element @param {() => boolean} isEnabled */
  constructor(element, isEnabled) {
    this.#element = element;
    this.#isEnabled = isEnabled;
    new Worker(new URL("ticker.js", import.meta.url)).onmessage = () => this.refresh();
    // Browsers do not freeze a hidden tab that holds a lock.
    navigator.locks?.request("alerts", { mode: "shared" }, () => new Promise(() => {}));
  }

  async refresh() {
    if (this.#isRefreshing || !this.#isEnabled()) return;
    this.#isRefreshing = true;
    /** @type {any[] | undefined} */
    const alerts = await sendRequest("alerts?acknowledged=false").catch(() => undefined);
    this.#isRefreshing = false;
    const knownIds = new Set(this.#alerts.map(({ id }) => id));
    this.#alerts = alerts ?? this.#alerts;
    this.#render(alerts !== undefined);
    this.#notify(this.#alerts.filter(({ id }) => !knownIds.has(id)));
  }

  /** @param {boolean} isCurrent false if the server did not respond */
  #render(isCurrent) {
    const count = this.#alerts.length;
    const status = count ? `⚠ ${count} ${count > 1 ? "alerts" : "alert"}` : !isCurrent && "Offline";
    document.title = status ? `${status} · ${this.#title}` : this.#title;
    renderIfChanged(this.#element, [this.#alerts, isCurrent], () => [
      ...this.#alerts.map((alert) =>
        h(
          "div",
          "alert row",
          h("p", { role: "alert" }, describeAlert(alert)),
          createSessionLink(alert),
          createAcknowledgeButton(alert, () => this.refresh()),
        ),
      ),
      !isCurrent && h("p", "message", "New distress alerts cannot be shown just now."),
    ]);
  }

  /** @param {any[]} newAlerts */
  #notify(newAlerts) {
    const isReminderDue = performance.now() - this.#chimedAtMs > CHIME_INTERVAL_MS;
    if (newAlerts.length || (this.#alerts.length && isReminderDue)) this.#playChime();
    if (newAlerts.length && globalThis.Notification?.permission === "granted") {
      const [newest] = newAlerts;
      const options = { body: describeAlert(newest), tag: newest.id, requireInteraction: true };
      new Notification("Distress alert", options).onclick = () => focus();
    }
  }

  #playChime() {
    // The browser blocks audio until the operator has interacted with the page.
    if (!navigator.userActivation.hasBeenActive) return;
    this.#chimedAtMs = performance.now();
    this.#audioContext ??= new AudioContext();
    const context = this.#audioContext;
    const oscillator = new OscillatorNode(context, { frequency: CHIME_HERTZ });
    const envelope = new GainNode(context, { gain: 0.2 });
    envelope.gain.setTargetAtTime(0, context.currentTime, CHIME_SECONDS / 5);
    oscillator.connect(envelope).connect(context.destination);
    oscillator.start();
    oscillator.stop(context.currentTime + CHIME_SECONDS);
  }
}
