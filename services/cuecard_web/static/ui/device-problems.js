import { $, h } from "./dom.js";

/** @type {Map<string, { element: HTMLElement, message: string, retry?: () => void }>} */
const problems = new Map();

/**
 * Shows `message` until this is called without one. It persists across replies and visits.
 * @param {"microphone" | "camera" | "speaker"} device
 * @param {string} [message]
 * @param {() => void} [retry] called by a button, and when a device is plugged in or removed
 */
export function showDeviceProblem(device, message, retry) {
  // A screen reader would announce the same alert again.
  if (problems.get(device)?.message === message) return;
  problems.get(device)?.element.remove();
  problems.delete(device);
  if (!message) return;
  const element = h(
    "div",
    { className: "message with-button", role: "alert" },
    h("p", {}, message),
    retry && h("button", { type: "button", onclick: retry }, "Try again"),
  );
  problems.set(device, { element, message, retry });
  $("device-problems").append(element);
}

navigator.mediaDevices?.addEventListener("devicechange", () => {
  for (const { retry } of [...problems.values()]) retry?.();
});
