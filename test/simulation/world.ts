import type { Random } from "./random.js";

interface Event {
  readonly time: number;
  readonly happen: () => void;
}

export type Trace = (who: string, what: string) => void;

/** Simulated time, and the one queue that everything which happens goes through. */
export class World {
  /** Milliseconds since the start. Unlike the shards' wall clocks, it never jumps. */
  time = 0;
  /** The first thing that went wrong. */
  failure: string | undefined;
  readonly random: Random;
  /** Call it as `trace?.(...)`, so that no text is made unless someone reads it. */
  readonly trace: Trace | undefined;
  /** How often each notable thing has happened, to show that the faults bite. */
  readonly counts: Record<string, number> = {};
  /** The next event is the last. */
  readonly #queue: Event[] = [];

  constructor(random: Random, print?: (line: string) => void) {
    this.random = random;
    this.trace = print && ((who, what) => print(`${this.time.toFixed(3).padStart(10)}  ${who.padEnd(16)} ${what}`));
  }

  /** Events of one instant happen in the order that they were queued. */
  at(time: number, happen: () => void): void {
    let place = 0;
    for (let end = this.#queue.length; place < end; ) {
      const middle = (place + end) >> 1;
      if (this.#queue[middle]!.time > time) place = middle + 1;
      else end = middle;
    }
    this.#queue.splice(place, 0, { time, happen });
  }

  after(delayMs: number, happen: () => void): void {
    this.at(this.time + Math.max(0, delayMs), happen);
  }

  /** Runs the next event. False when there is none. */
  async step(): Promise<boolean> {
    const event = this.#queue.pop();
    if (!event) return false;
    this.time = event.time;
    await this.run(event.happen);
    return true;
  }

  /** Runs `happen` at once, and then every promise job that follows from it. */
  async run(happen: () => void): Promise<void> {
    // A tick that is queued from within a promise job runs only once no such job is left.
    await undefined;
    happen();
    await new Promise((resolve) => process.nextTick(resolve));
  }

  count(what: string): void {
    this.counts[what] = (this.counts[what] ?? 0) + 1;
  }

  /** It does not throw, since the engine might catch that. */
  fail(who: string, what: string): void {
    if (this.failure !== undefined) return;
    this.failure = `${who}: ${what}`;
    this.trace?.(who, `FAILED: ${what}`);
  }
}
