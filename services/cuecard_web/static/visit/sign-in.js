import { $, showText } from "../ui/dom.js";
import { reportErrors } from "../ui/error-handler.js";

/** Controls the visitor's name badge, the code form, and the buttons that end the visit. */
export class SignInControls {
  #badge = $("visitor");
  #form = $("code-form", HTMLFormElement);
  #input = $("code", HTMLInputElement);
  #useCodeButton = $("use-code");
  #signOutButton = $("sign-out");
  #restartButton = $("start-again");

  /** @param {import("./visit.js").Visit} visit
   * @param {import("./visit.js").VisitServices} services */
  constructor(visit, { send, signOut }) {
    this.#signOutButton.onclick = this.#restartButton.onclick = signOut;
    this.#useCodeButton.onclick = () => {
      if (this.#form.hidden) this.openCodeForm();
      else this.#form.reset();
    };
    this.#form.onreset = () => {
      this.#form.hidden = true;
    };
    // The code stays in its field, in case the event is lost. Success starts a new visit.
    this.#form.onsubmit = reportErrors(async () => {
      const code = this.#input.value.trim();
      if (code && (await visit.connect())) send("cuecard.sign_in", { code });
    });
  }

  /** @param {string | null} name null for an anonymous visitor */
  showVisitor(name) {
    showText(this.#badge, name ? `With ${name}` : "");
    this.#signOutButton.hidden = !name;
    this.#useCodeButton.hidden = this.#restartButton.hidden = Boolean(name);
    if (name) this.#form.reset();
  }

  openCodeForm() {
    this.#form.hidden = false;
    this.#input.focus();
  }
}
