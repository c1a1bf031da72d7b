import type { Clock } from "../engine/clock.js";

/** A wall clock that moves only when it is told to. */
export class ManualClock implements Clock {
  #now: number;
  readonly #alarms = new Set<{ readonly time: number; readonly callback: () => void }>();

  constructor(now: number) {
    this.#now = now;
  }

  now(): number {
    return this.#now;
  }

  after(delayMs: number, callback: () => void): () => void {
    const alarm = { time: this.#now + delayMs, callback };
    this.#alarms.add(alarm);
    if (delayMs <= 0) queueMicrotask(() => this.advance(0));
    return () => this.#alarms.delete(alarm);
  }

  soon(callback: () => void): void {
    queueMicrotask(callback);
  }

  random(): number {
    return 0.5;
  }

  advance(ms: number): void {
    this.#now += ms;
    for (const alarm of [...this.#alarms]) if (alarm.time <= this.#now && this.#alarms.delete(alarm)) alarm.callback();
  }
}
