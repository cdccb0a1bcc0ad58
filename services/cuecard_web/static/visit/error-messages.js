export const SESSION_ENDED = "The conversation has ended. Talk or type to start again.";
/** The error codes whose message is cleared by the next completed reply. */
export const REPLY_ERROR_CODES = ["input_audio_buffer_commit_empty", "reply_failed", "unavailable"];

const INVALID_URL = "This page's address is not right. Check it, or ask a member of staff.";
const NO_RECOGNITION = "The camera cannot recognise you just now. You can sign in with a code.";
/** @type {Record<string, string>} */
const MESSAGES_BY_CODE = {
  input_audio_buffer_commit_empty: "Nothing was heard. Hold the button down while you speak.",
  no_robot: "No robot is connected to this page.",
  operator_only: "Only a member of staff can do that.",
  reply_failed: "Something went wrong with that reply. Please try again.",
  unavailable: "The service is busy or not ready. Please try again in a moment.",
  wrong_code: "That code is not right. Check it, or ask for a new one.",
};

/**
 * Returns the visitor's message for an `error` event, or "" if they cannot act on it.
 * @param {{ code: string }} error @param {boolean} isSessionOpen
 */
export function describeError({ code }, isSessionOpen) {
  if (code === "invalid_value" && !isSessionOpen) return INVALID_URL;
  return MESSAGES_BY_CODE[code] ?? "";
}

/** Returns a notice's text. Camera notices name models and settings, so only operators see those.
 * @param {{ message: string, source?: string }} notice */
export function describeNotice({ message, source }) {
  const isOperatorPage = document.body.matches(".operator:not(.kiosk)");
  return source === "camera" && !isOperatorPage ? NO_RECOGNITION : message;
}
