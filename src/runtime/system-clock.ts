import type { Clock } from "../engine/clock.js";

export const systemClock: Clock = {
  now: () => Date.now(),
  after(delayMs: number, callback: () => void): () => void {
    const timeout = setTimeout(callback, Math.max(0, delayMs));
    return () => clearTimeout(timeout);
  },
  soon(callback: () => void): void {
    setImmediate(callback);
  },
  stopwatch: () => performance.now(),
  random: () => Math.random(),
};
