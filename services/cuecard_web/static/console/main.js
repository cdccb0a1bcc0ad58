import {
  hasTypedToken,
  sendRequest,
  signIn,
  signOut,
  UnauthorizedError,
} from "../api/rest-client.js";
import { $, setChildren, showMessage } from "../ui/dom.js";
import { reportErrors } from "../ui/error-handler.js";
import { AlertBanner } from "./alert-banner.js";
import { createAlertsView } from "./alerts.js";
import { createHealthView } from "./health.js";
import { createKiosksView } from "./kiosks.js";
import { createScenariosView } from "./scenarios.js";
import { createSessionsView } from "./sessions.js";
import { createUsersView } from "./users.js";

/**
 * @typedef {object} View
 * @property {HTMLElement} element
 * @property {() => Promise<void>} refresh
 * @property {(id: string) => void} [select] shows the item that a link such as `#live/ID` names
 * @property {number} [refreshIntervalMs]
 */

const DEFAULT_REFRESH_INTERVAL_MS = 1000;
const alertBanner = new AlertBanner($("alerts"), () => isAuthorized);
// Each view is created once, so that an unsaved edit survives navigation between sections.
/** @type {Record<string, View>} */
const views = {
  live: createSessionsView(),
  scenarios: createScenariosView(),
  people: createUsersView(),
  kiosks: createKiosksView(),
  alerts: createAlertsView(),
  health: createHealthView(),
};
let currentView = views.live;
let isAuthorized = false;
let pollTimer = 0;
let pollCount = 0;

/** Shows the section in the URL's fragment. It works while the server is down. */
function showSection() {
  const [requestedName, id] = location.hash.slice(1).split("/");
  const name = Object.hasOwn(views, requestedName) ? requestedName : "live";
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.getAttribute("href") === `#${name}` ? "page" : null;
  }
  currentView = views[name];
  if (id) {
    currentView.select?.(id);
    history.replaceState(null, "", `#${name}`); // So that the same link works again.
  }
  setChildren($("signed-in"), currentView.element);
  showMessage("problem");
  poll();
}

/** Refreshes the current view now and then periodically. A later call takes over the loop. */
async function poll() {
  clearTimeout(pollTimer);
  const pollId = ++pollCount;
  const error = await refreshView().catch((caught) => caught);
  if (pollId !== pollCount) return;
  const needsToken = error instanceof UnauthorizedError;
  if (needsToken) setAuthorized(false);
  showMessage("connection", error ? `${error.message}${needsToken ? "" : " Trying again…"}` : "");
  const intervalMs = (!error && currentView.refreshIntervalMs) || DEFAULT_REFRESH_INTERVAL_MS;
  if (!needsToken) pollTimer = setTimeout(poll, intervalMs);
}

async function refreshView() {
  if (!isAuthorized) {
    const { role } = await sendRequest("me");
    if (role !== "operator") throw new UnauthorizedError("This needs an operator's token.");
    setAuthorized(true);
    alertBanner.refresh();
  }
  if (!document.hidden) await currentView.refresh();
}

/** @param {boolean} value */
function setAuthorized(value) {
  isAuthorized = value;
  $("sign-in").hidden = value;
  $("signed-in").hidden = !value;
  $("sign-out").hidden = !(value && hasTypedToken());
}

$("sign-in").onsubmit = reportErrors(() => {
  const input = $("token", HTMLInputElement);
  signIn(input.value);
  input.value = "";
  isAuthorized = false;
  return poll();
});
$("sign-out").onclick = () => {
  // The reload can still be cancelled, to keep an unsaved edit.
  addEventListener("pagehide", signOut, { once: true });
  location.reload();
};
addEventListener("hashchange", showSection);
document.addEventListener("visibilitychange", () => document.hidden || poll());
showSection();
