/** @typedef {"microphone" | "camera"} DeviceName */
/** @typedef {(message?: string) => void} ProblemListener no message means resolved */

const FALLBACK_HINTS = { microphone: "type instead", camera: "sign in with a code" };

/** An error whose message is written for visitors. */
export class DeviceError extends Error {}

/**
 * Opens a device, or throws a `DeviceError`.
 * @param {DeviceName} name @param {MediaStreamConstraints} constraints
 */
export async function openDevice(name, constraints) {
  if (!navigator.mediaDevices) {
    throw new DeviceError(
      `Browsers give the ${name} only to pages on HTTPS or localhost. Ask for this page's https address, or ${FALLBACK_HINTS[name]}.`,
    );
  }
  /** @type {Record<string, string>} */
  const errorMessages = {
    NotAllowedError: `The ${name} is blocked. Allow it in the browser, or ${FALLBACK_HINTS[name]}.`,
    NotFoundError: `No ${name} was found. Plug one in, or ${FALLBACK_HINTS[name]}.`,
    NotReadableError: `Another program is using the ${name}. Close it, or ${FALLBACK_HINTS[name]}.`,
  };
  return navigator.mediaDevices.getUserMedia(constraints).catch((error) => {
    throw error.name in errorMessages ? new DeviceError(errorMessages[error.name]) : error;
  });
}

/** Returns the visitor's message for a failure to start a device.
 * @param {DeviceName} name @param {unknown} error */
export function describeDeviceError(name, error) {
  if (error instanceof DeviceError) return error.message;
  console.warn(error);
  return `The ${name} did not start. Try again, or ${FALLBACK_HINTS[name]}.`;
}

/**
 * Reports a track that the system ends (unplugged, or permission withdrawn) or mutes (a call).
 * @param {DeviceName} name @param {MediaStream} stream
 * @param {() => void} onEnded @param {ProblemListener} onProblem
 */
export function watchDevice(name, stream, onEnded, onProblem) {
  for (const track of stream.getTracks()) {
    track.onmute = () => onProblem(`The ${name} has been paused by this device.`);
    track.onunmute = () => onProblem();
    track.onended = () => {
      onEnded();
      onProblem(`The ${name} was disconnected. Plug it in, or ${FALLBACK_HINTS[name]}.`);
    };
  }
}

/** @param {MediaStream | undefined} stream */
export function closeDevice(stream) {
  for (const track of stream?.getTracks() ?? []) {
    Object.assign(track, { onmute: null, onunmute: null, onended: null }).stop();
  }
}
