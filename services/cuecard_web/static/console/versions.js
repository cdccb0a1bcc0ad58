import { encodePath, sendRequest } from "../api/rest-client.js";
import { h } from "../ui/dom.js";
import {
  createButton,
  createCard,
  createTable,
  formatTimestamp,
  renderIfChanged,
} from "./components.js";

/** Lists the stored versions of one scenario. */
export class VersionList {
  #table = h("div");
  #renderedKey = "";
  #onOpen;
  element = Object.assign(createCard("Versions", this.#table), { hidden: true });

  /** @param {(name: string, version: number) => unknown} onOpen */
  constructor(onOpen) {
    this.#onOpen = onOpen;
  }

  /** @param {string} name @param {number | null | undefined} versionInUse */
  async show(name, versionInUse) {
    const key = `${name}:${versionInUse}`;
    if (key === this.#renderedKey) return;
    /** @type {{ version: number, stored_at: number }[]} */
    const versions = name ? await sendRequest(encodePath`scenarios/${name}/versions`) : [];
    this.#renderedKey = key;
    this.element.hidden = !versions.length;
    const rows = versions
      .toReversed()
      .map(({ version, stored_at }) => [
        `${version}${version === versionInUse ? ", in use" : ""}`,
        formatTimestamp(stored_at),
        createButton("Open", () => this.#onOpen(name, version)),
      ]);
    renderIfChanged(this.#table, key, () => [
      createTable(["Version", "Stored", "Action"], rows, ""),
    ]);
  }
}
