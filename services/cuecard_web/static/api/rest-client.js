const API_BASE_URL = new URL("../v1/", import.meta.url);

const REQUEST_TIMEOUT_MS = 10_000;
// An unattended kiosk retries these, so they must not hang.
const STARTUP_PATHS = ["pairing", "me/renewal"];
// Matches details such as "body.never_say.2: String should have at most 200 characters".
const FIELD_DETAIL_PATTERN = /^(?:body|profile)\.(\w+)[\w.]*: (.*)/s;

// A typed token lasts as long as its tab; a kiosk's must survive a reboot. Neither goes in a URL.
const getToken = () => sessionStorage.getItem("token") ?? localStorage.getItem("kiosk");

export const hasToken = () => Boolean(getToken());

/** The server rejected the token. */
export class UnauthorizedError extends Error {}
/** The request failed on the network, timed out, or returned a 5xx status. */
export class UnreachableError extends Error {}
/** The server returned 404. */
export class NotFoundError extends Error {}
/** The record is not at the revision that the request expected. */
export class ConflictError extends Error {}

/** One field of a form or request is invalid. */
export class FieldError extends Error {
  /** @param {string} field @param {string} reason */
  constructor(field, reason) {
    super(`${field}: ${reason}`);
    this.field = field;
    this.reason = reason;
  }
}

/** @param {string} newToken */
export function signIn(newToken) {
  sessionStorage.setItem("token", newToken.trim());
}

export const hasTypedToken = () => sessionStorage.getItem("token") !== null;

export function signOut() {
  sessionStorage.removeItem("token");
}

/** Exchanges a pairing link's code for this kiosk's credential. @param {string} code */
export async function redeemPairingCode(code) {
  // A typed token would take precedence over the credential, even one from an earlier pairing.
  sessionStorage.removeItem("token");
  localStorage.setItem("kiosk", (await sendRequest("pairing", { code })).token);
}

export async function renewToken() {
  const storage = sessionStorage.getItem("token") ? sessionStorage : localStorage;
  storage.setItem(
    storage === localStorage ? "kiosk" : "token",
    (await sendRequest("me/renewal", {})).token,
  );
}

/**
 * Sends a REST request, and returns the parsed body of a successful response.
 * @param {string} relativeUrl
 * @param {object | string} [content] sent as JSON, unless it is a string or `FormData`
 * @param {Record<string, string>} [precondition] from `getPrecondition`
 * @returns {Promise<any>}
 */
export async function sendRequest(
  relativeUrl,
  content,
  method = content === undefined ? "GET" : "POST",
  precondition = {},
) {
  const isRaw = content instanceof FormData || typeof content === "string";
  const headers = new Headers(precondition);
  if (!isRaw) headers.set("Content-Type", "application/json");
  if (getToken()) headers.set("Authorization", `Bearer ${getToken()}`);
  const body = isRaw ? content : JSON.stringify(content);
  const hasTimeout = method === "GET" || STARTUP_PATHS.includes(relativeUrl);
  const signal = hasTimeout ? AbortSignal.timeout(REQUEST_TIMEOUT_MS) : null;
  const response = await fetch(new URL(relativeUrl, API_BASE_URL), {
    method,
    headers,
    body,
    signal,
  }).catch(() => {
    throw new UnreachableError("The server cannot be reached.");
  });
  const isJson = response.status !== 204 && response.headers.get("Content-Type")?.includes("json");
  const responseBody = await (isJson ? response.json() : response.text());
  if (response.ok) return responseBody;
  throw createError(
    response.status,
    responseBody.detail ?? `The server answered ${response.status}.`,
  );
}

/** @param {number} status @param {string} detail */
function createError(status, detail) {
  const [, field, reason] = (status === 422 && detail.match(FIELD_DETAIL_PATTERN)) || [];
  if (field) return new FieldError(field, reason);
  const ErrorType = { 401: UnauthorizedError, 404: NotFoundError, 412: ConflictError }[status];
  return new (ErrorType ?? (status < 500 ? Error : UnreachableError))(detail);
}

/** Returns the headers that make a write conditional on `revision`, or create-only without one.
 * @param {string | number | null} [revision] @returns {Record<string, string>} */
export const getPrecondition = (revision) =>
  revision ? { "If-Match": `"${revision}"` } : { "If-None-Match": "*" };

/** Validates an id before it is put in a path, where `a/b` would match another route.
 * @param {string} field @param {string} value */
export function validateId(field, value) {
  if (/^[\w-]{1,64}$/.test(value)) return;
  throw new FieldError(field, "Use only letters, digits, “-” and “_”, with no spaces or accents.");
}

/** A template tag that percent-encodes each value, so that it stays one path segment.
 * @param {TemplateStringsArray} parts @param {string[]} values */
export const encodePath = (parts, ...values) =>
  String.raw(parts, ...values.map(encodeURIComponent));

/** @param {Record<string, string>} query */
export function openRealtimeSocket(query) {
  const url = new URL(`realtime?${new URLSearchParams(query)}`, API_BASE_URL);
  url.protocol = url.protocol.replace("http", "ws");
  // A subprotocol name must be an HTTP token, which excludes most punctuation.
  const encodedToken = encodeURIComponent(getToken() ?? "")
    .replaceAll("(", "%28")
    .replaceAll(")", "%29");
  const credentials = encodedToken ? [`openai-insecure-api-key.${encodedToken}`] : [];
  return new WebSocket(url, ["realtime", ...credentials]);
}

/** @param {Int16Array} pcm */
export const encodePcm = (pcm) => btoa(String.fromCharCode(...new Uint8Array(pcm.buffer)));

/** @param {string} text */
export const decodePcm = (text) =>
  new Int16Array(Uint8Array.from(atob(text), (character) => character.charCodeAt(0)).buffer);
