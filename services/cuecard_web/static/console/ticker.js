/** Posts ticks from a worker, because a hidden tab's timers may fire only once a minute. */

const TICK_INTERVAL_MS = 2000;

setInterval(() => postMessage("tick"), TICK_INTERVAL_MS);
