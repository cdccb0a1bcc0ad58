import { encodePath, sendRequest, validateId } from "../api/rest-client.js";
import { h, setChildren } from "../ui/dom.js";
import {
  createCard,
  createConfirmButton,
  createTable,
  formatTimestamp,
  renderIfChanged,
} from "./components.js";
import { createField, handleSubmit } from "./forms.js";

/** @returns {import("./main.js").View} */
export function createKiosksView() {
  const [list, pairingLink] = [h("div"), h("div", { className: "stack", role: "status" })];
  const [name, group] = [
    h("input", { name: "device", required: true, maxLength: 64 }),
    h("input", { name: "group", maxLength: 64 }),
  ];

  async function pairKiosk() {
    validateId("device", name.value.trim());
    if (group.value.trim()) validateId("group", group.value.trim());
    const { code, expires_at } = await sendRequest("kiosks", {
      device: name.value.trim(),
      group: group.value.trim() || null,
    });
    const pairingUrl = new URL(`../?kiosk#pair=${code}`, location.href).href;
    setChildren(
      pairingLink,
      h("p", {}, `Open this on the kiosk before ${formatTimestamp(expires_at)}. It works once.`),
      h("output", "code", pairingUrl),
    );
    name.value = "";
    await refresh();
  }

  async function refresh() {
    /** @type {any[][]} */
    const [kiosks, sessions] = await Promise.all([sendRequest("kiosks"), sendRequest("sessions")]);
    const connectedDevices = sessions.filter(({ away }) => !away).map(({ device }) => device);
    /** @param {any} kiosk */
    const buildRow = ({ device, group, paired, expires_at }) => {
      const hasExpired = expires_at < Date.now() / 1000;
      const state = hasExpired
        ? "lapsed"
        : !paired
          ? "waiting to pair"
          : connectedDevices.includes(device)
            ? "connected"
            : "paired";
      const revokeButton = createConfirmButton("Revoke", `Shut ${device} out?`, () =>
        sendRequest(encodePath`kiosks/${device}`, undefined, "DELETE").then(refresh),
      );
      return [
        device,
        group ?? "",
        h("span", state === "connected" ? "good" : "", state),
        formatTimestamp(expires_at),
        revokeButton,
      ];
    };
    renderIfChanged(list, [kiosks, connectedDevices], () => [
      createTable(
        ["Kiosk", "Group", "State", "Until", "Action"],
        kiosks.map(buildRow),
        "No kiosk is paired.",
      ),
    ]);
  }

  const form = h(
    "form",
    "row",
    createField("Name", name),
    createField("Group", group),
    h("button", "primary", "Make a link"),
  );
  handleSubmit(form, pairKiosk);
  return {
    element: h(
      "div",
      "stack",
      createCard("Kiosks", list),
      createCard("Pair a kiosk", form, pairingLink),
    ),
    refresh,
  };
}
