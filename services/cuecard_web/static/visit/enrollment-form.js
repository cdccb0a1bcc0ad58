import { enrollUser } from "../api/enrollment.js";
import { $ } from "../ui/dom.js";
import { reportErrors } from "../ui/error-handler.js";

const PHOTO_COUNT = 3;
const PHOTO_INTERVAL_MS = 400;

/** Lets an operator enroll the face that is in front of the camera. */
export class EnrollmentForm {
  #form = $("enrolment", HTMLFormElement);
  #visit;
  #capturePhoto;
  #isBusy = false;

  /** @param {import("./visit.js").Visit} visit @param {() => Promise<Blob>} capturePhoto */
  constructor(visit, capturePhoto) {
    this.#visit = visit;
    this.#capturePhoto = capturePhoto;
    this.#form.onsubmit = reportErrors(() => this.#submit());
    $("enrol").onclick = () => {
      this.#form.hidden = !this.#form.hidden;
      this.#form.querySelector("input")?.focus();
    };
  }

  async #submit() {
    if (this.#isBusy) return;
    this.#isBusy = true;
    try {
      await this.#enrollFace();
    } catch (error) {
      // Caught here, because `reportErrors` would show the person's name in a later visit.
      this.#visit.showNotice();
      this.#visit.showProblem(error instanceof Error ? error.message : String(error));
    } finally {
      this.#isBusy = false;
    }
  }

  async #enrollFace() {
    this.#visit.showNotice("Look at the camera.");
    const images = [];
    for (let number = 1; number <= PHOTO_COUNT; number++) {
      await new Promise((resolve) => setTimeout(resolve, PHOTO_INTERVAL_MS));
      images.push(new File([await this.#capturePhoto()], `Picture ${number}`));
      // The face in view may now belong to someone who has not consented.
      if (this.#visit.signal.aborted) return;
    }
    this.#visit.showNotice();
    const user = await enrollUser(this.#form, images);
    if (!user) return;
    this.#visit.showNotice(`Enrolled ${user}.`);
    this.#form.reset();
    this.#form.hidden = true;
  }
}
