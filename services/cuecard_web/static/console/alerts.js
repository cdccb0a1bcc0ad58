import { encodePath, sendRequest } from "../api/rest-client.js";
import { h } from "../ui/dom.js";
import {
  createButton,
  createCard,
  createTable,
  formatTimestamp,
  renderIfChanged,
} from "./components.js";

/** Shows the history of distress alerts. @returns {import("./main.js").View} */
export function createAlertsView() {
  const history = h("div");
  const enableNotifications = createButton("Notify me on this device", async () => {
    await Notification.requestPermission();
    await refresh();
  });

  async function refresh() {
    enableNotifications.hidden = globalThis.Notification?.permission !== "default";
    /** @type {any[]} */ const alerts = await sendRequest("alerts");
    const headings = ["Raised", "Who", "Kiosk", "Heard", "Acknowledged", "Session"];
    renderIfChanged(history, alerts, () => [
      createTable(headings, alerts.map(buildRow), "No alerts."),
    ]);
  }

  /** @param {any} alert */
  function buildRow(alert) {
    const { at, user, device, phrase, acknowledgement } = alert;
    const state = acknowledgement
      ? `${formatTimestamp(acknowledgement.at)}, by ${acknowledgement.by}`
      : h("b", "bad", "Not yet");
    return [
      formatTimestamp(at),
      user ?? "A stranger",
      device ?? "",
      phrase,
      state,
      createSessionLink(alert),
    ];
  }

  return {
    element: createCard("Distress alerts", history, h("div", "row", enableNotifications)),
    refresh,
  };
}

/** @param {any} alert */
export const describeAlert = ({ at, user, device, phrase }) =>
  `${user ?? "A stranger"}${device ? ` at ${device}` : ""} may be in distress (“${phrase}”), ${formatTimestamp(at)}.`;

/** @param {any} alert */
export const createSessionLink = ({ session }) =>
  h("a", { href: `#live/${session}` }, "Open session");

/** @param {any} alert @param {() => unknown} onAcknowledged */
export const createAcknowledgeButton = ({ id }, onAcknowledged) =>
  createButton("Acknowledge", () =>
    sendRequest(encodePath`alerts/${id}/acknowledgement`, {}).then(onAcknowledged),
  );
