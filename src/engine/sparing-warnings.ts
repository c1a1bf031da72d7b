import type { Host } from "./host.js";

const INTERVAL_MS = 60_000;

/** For what may happen to every record: it warns at most once a minute. */
export function sparingWarnings(host: Host): (message: () => string) => void {
  let warnedAt = Number.NEGATIVE_INFINITY;
  return (message) => {
    const now = host.clock.now();
    if (Math.abs(now - warnedAt) < INTERVAL_MS) return;
    warnedAt = now;
    host.warn(message());
  };
}
