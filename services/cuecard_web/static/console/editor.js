import { h, setChildren } from "../ui/dom.js";

/** A text area with numbered lines, which can show a message under one of them. */
export class Editor {
  #textArea = h("textarea", {
    ariaLabel: "Scenario in YAML",
    spellcheck: false,
    autocapitalize: "off",
  });
  // This element lies under the text area with the same text, so that both wrap and grow alike.
  #lines = h("div", { className: "lines", ariaHidden: "true" });
  element = h("div", "editor", h("div", "sheet", this.#lines, this.#textArea));

  /** @param {() => void} onInput */
  constructor(onInput) {
    this.#textArea.oninput = () => {
      this.markError();
      onInput();
    };
  }

  get text() {
    return this.#textArea.value;
  }

  set text(text) {
    this.#textArea.value = text;
    this.markError();
  }

  /** Shows `message` at the 1-based `lineNumber`. Without arguments, clears the error. */
  markError(lineNumber = 0, message = "") {
    const lines = this.text.split("\n").map((line) => h("div", {}, `${line} `));
    const line = lineNumber ? lines[Math.min(lineNumber, lines.length) - 1] : undefined;
    line?.classList.add("faulty");
    line?.append(h("span", "fault", message));
    this.#textArea.ariaInvalid = String(Boolean(message));
    setChildren(this.#lines, ...lines);
  }

  scrollToError() {
    this.#lines.querySelector(".faulty")?.scrollIntoView({ block: "center" });
  }
}
