const RESUME_TIMEOUT_MS = 1000;
const RESUME_EVENTS = ["visibilitychange", "pointerup", "keydown"];

/**
 * Resumes `context` whenever the system suspends or interrupts it, as iOS does on screen lock.
 * If that needs a user gesture, it calls `onStalled(true)`, and `onStalled(false)` once resumed.
 * @param {AudioContext} context @param {(isStalled: boolean) => void} onStalled
 */
export function resumeWhenSuspended(context, onStalled) {
  const abortController = new AbortController();
  /** @type {number | undefined} */ let timer;
  let isStalled = false;

  const checkState = () => {
    if (context.state === "closed") {
      clearTimeout(timer);
      abortController.abort();
    } else if (context.state === "running") {
      clearTimeout(timer);
      if (isStalled) onStalled(false);
      [timer, isStalled] = [undefined, false];
    } else {
      context.resume().catch(console.warn);
      timer ??= setTimeout(() => {
        isStalled = true;
        onStalled(true);
      }, RESUME_TIMEOUT_MS);
    }
  };

  const options = { signal: abortController.signal };
  context.addEventListener("statechange", checkState, options);
  for (const type of RESUME_EVENTS) document.addEventListener(type, checkState, options);
  checkState();
}
