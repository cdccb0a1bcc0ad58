import {
  hasToken,
  redeemPairingCode,
  renewToken,
  sendRequest,
  signIn,
  UnauthorizedError,
  UnreachableError,
} from "../api/rest-client.js";
import { $, showMessage } from "../ui/dom.js";

const RENEWAL_INTERVAL_MS = 6 * 60 * 60 * 1000;
const RETRY_DELAY_MS = 3000;
const TOKEN_REJECTED = "That token was not accepted. Check it, and try again.";
const ACCESS_ENDED = "This device's access has expired or been revoked. Ask a member of staff.";
const LINK_REJECTED = "This pairing link has been used or has expired. Ask for a new one.";
const LOAD_FAILED = "This page could not start. Reload it, or ask a member of staff.";

/** @typedef {{ role: string, device: string | null }} Caller */

/** Authenticates the page with a pairing link, a stored credential or a typed token. */
export class AccessGate {
  #onAuthenticated;
  #showState;
  /** @type {number | undefined} */ #renewalTimer;

  /** @type {import("../api/realtime-session.js").Handlers} */
  handlers = {
    error: ({ error }) => {
      if (error.code === "token_ended") showTokenForm(ACCESS_ENDED);
    },
  };

  /** @param {(caller: Caller) => Promise<void>} onAuthenticated
   * @param {(state: string) => void} showState */
  constructor(onAuthenticated, showState) {
    this.#onAuthenticated = onAuthenticated;
    this.#showState = showState;
    addEventListener("hashchange", () => this.authenticate());
    $("sign-in").onsubmit = (event) => {
      event.preventDefault();
      const input = $("token", HTMLInputElement);
      signIn(input.value);
      input.value = "";
      this.authenticate(TOKEN_REJECTED);
    };
  }

  /** @param {string} [rejectionMessage] shown if the server rejects the credential */
  async authenticate(rejectionMessage = hasToken() ? ACCESS_ENDED : "") {
    let isLinkRejected = false;
    showMessage("access-problem");
    try {
      isLinkRejected = !(await this.#retryUntilReachable(redeemPairingLink));
      await this.#retryUntilReachable(() => this.#loadCaller());
      [$("sign-in").hidden, $("signed-in").hidden] = [true, false];
      // A kiosk whose home page is its pairing link reopens that link at every start.
      if (isLinkRejected && !hasToken()) showMessage("access-problem", LINK_REJECTED);
    } catch (error) {
      this.#showState("locked");
      if (error instanceof UnauthorizedError) {
        showTokenForm(isLinkRejected ? LINK_REJECTED : rejectionMessage);
      } else {
        console.warn(error);
        showMessage("access-problem", LOAD_FAILED);
      }
    }
  }

  async #loadCaller() {
    /** @type {Caller} */ const caller = await sendRequest("me");
    clearInterval(this.#renewalTimer);
    if (caller.device) {
      await renewToken();
      // The credential lasts a month, so a failed renewal is left to the next interval.
      this.#renewalTimer = setInterval(() => renewToken().catch(console.warn), RENEWAL_INTERVAL_MS);
    }
    await this.#onAuthenticated(caller);
  }

  /**
   * Retries `request`, because a kiosk may start before its network or server does.
   * @template T @param {() => Promise<T>} request
   */
  async #retryUntilReachable(request) {
    for (;;) {
      try {
        return await request();
      } catch (error) {
        if (!(error instanceof UnreachableError)) throw error;
      }
      this.#showState("reconnecting");
      await new Promise((resolve) => setTimeout(resolve, RETRY_DELAY_MS));
    }
  }
}

/** Exchanges the URL's pairing code, if any. Returns false if the server rejects it. */
async function redeemPairingLink() {
  const code = new URLSearchParams(location.hash.slice(1)).get("pair");
  if (!code) return true;
  let isAccepted = true;
  try {
    await redeemPairingCode(code);
  } catch (error) {
    // The code stays in the URL until the server responds, so that a reload can retry too.
    if (error instanceof UnreachableError) throw error;
    isAccepted = false;
  }
  history.replaceState(null, "", location.pathname + location.search);
  return isAccepted;
}

/** @param {string} problem */
function showTokenForm(problem) {
  [$("sign-in").hidden, $("signed-in").hidden] = [false, true];
  showMessage("access-problem", problem);
}
