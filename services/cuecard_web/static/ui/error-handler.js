import { showMessage } from "./dom.js";

/**
 * Wraps `handler` as an event listener that shows any thrown error in the `problem` element.
 * @param {() => unknown} handler
 * @returns {(event?: Event) => Promise<void>}
 */
export const reportErrors = (handler) => async (event) => {
  event?.preventDefault();
  if (event) showMessage("problem");
  try {
    await handler();
  } catch (error) {
    showMessage("problem", error instanceof Error ? error.message : String(error));
  }
};
