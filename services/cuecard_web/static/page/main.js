import { Avatar } from "../avatar/avatar.js";
import { AudioPlayer } from "../media/audio-player.js";
import { RobotPanel } from "../robot/panel.js";
import { showDeviceProblem } from "../ui/device-problems.js";
import { $, showMessage } from "../ui/dom.js";
import { reportErrors } from "../ui/error-handler.js";
import { VisitManager } from "../visit/manager.js";
import { AccessGate } from "./access-gate.js";
import { CameraControl } from "./camera-control.js";
import { MicrophoneControl } from "./microphone-control.js";
import { ScenarioPicker } from "./scenario-picker.js";

/** @type {Record<string, string>} */
const STATE_LABELS = {
  locked: "Not connected",
  ready: "Ready when you are",
  connecting: "Connecting",
  reconnecting: "Reconnecting",
  listening: "Listening",
  thinking: "Thinking",
  speaking: "Speaking",
  closed: "Disconnected",
};

const parameters = new URLSearchParams(location.search);
const connect = () => visits.connect();
const audioPlayer = new AudioPlayer((problem) => showDeviceProblem("speaker", problem));
const avatar = new Avatar($("avatar", HTMLCanvasElement), audioPlayer);
const microphone = new MicrophoneControl(parameters.has("push-to-talk"), connect, showState);
const camera = new CameraControl(connect);
const robot = new RobotPanel((type) => visits.send(type), reportErrors(connect));
const picker = new ScenarioPicker(parameters.get("scenario"), () => visits.sessionId);
const access = new AccessGate(showCaller, showState);

/** @type {import("../api/realtime-session.js").Handlers} */
const handlers = {
  "session.created": () => showState("listening"),
  "cuecard.state": ({ state }) => showState(state),
  "connection.connecting": () => showState("connecting"),
  "connection.lost": () => showState("reconnecting"),
  "connection.closed": () => {
    microphone.stop();
    camera.stop();
    showState("closed");
  },
};

const visits = new VisitManager({
  audioPlayer,
  capturePhoto: () => camera.capturePhoto(),
  getQuery: () => ({
    model: picker.requestedName,
    robot: parameters.get("robot"),
    avatar: avatar.isShown ? "true" : null,
  }),
  onVisitEnd: () => picker.reset(),
  listeners: [robot.handlers, handlers, picker.handlers, avatar.handlers, access.handlers],
});

function showState(state = document.body.dataset.state ?? "ready") {
  document.body.dataset.state = state;
  const isMuted = state === "listening" && !microphone.isSending;
  $("state").textContent = isMuted ? "Microphone off" : STATE_LABELS[state];
}

/** @param {import("./access-gate.js").Caller} caller */
async function showCaller({ role, device }) {
  const isOperator = role === "operator";
  if (isOperator) await picker.loadLibrary();
  robot.canReset = isOperator;
  document.body.classList.toggle("operator", isOperator);
  showMessage("device", device ?? "");
  $("picker").hidden = $("to-console").hidden = !isOperator;
  if (!visits.sessionId) showState("ready");
}

$("begin").onclick = reportErrors(async () => {
  if (document.fullscreenEnabled) document.documentElement.requestFullscreen().catch(console.warn);
  await Promise.all([microphone.start(), parameters.has("camera") && camera.start()]);
});
$("full-screen").hidden = !document.fullscreenEnabled;
$("full-screen").onclick = reportErrors(() =>
  document.fullscreenElement
    ? document.exitFullscreen()
    : document.documentElement.requestFullscreen(),
);
document.onfullscreenchange = () => {
  $("full-screen").textContent = document.fullscreenElement ? "Exit full screen" : "Full screen";
};

document.body.classList.toggle("kiosk", parameters.has("kiosk"));
microphone.render();
access.authenticate();
