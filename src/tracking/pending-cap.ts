/** How much of the time between the best latency and the timeout a tree may spend in queues. */
const QUEUEING_SHARE = 1 / 4;

/**
 * How many trees a root may have pending: enough to keep the job busy, and too few to time out in its queues.
 *
 * It doubles with each round trip while it is in use and trees are quick, and shrinks in proportion when they are
 * slow. Each timeout takes two off, so in a stall it falls faster than the trees in flight, and holds replays back.
 */
export class PendingCap {
  value: number;
  readonly #min: number;
  readonly #max: number;
  readonly #timeoutMs: number;
  /** What a tree takes when it meets no queue. */
  #bestMs = Number.POSITIVE_INFINITY;
  /** The most that were pending in this period. */
  #peak = 0;
  #periodStart = 0;
  #cutAt = Number.NEGATIVE_INFINITY;

  constructor(min: number, max: number, timeoutMs: number) {
    this.value = this.#min = min;
    this.#max = max;
    this.#timeoutMs = timeoutMs;
  }

  noteUse(pending: number, now: number): void {
    // A cap that a burst left high would let as many pile up in the next stall.
    if (now - this.#periodStart >= this.#timeoutMs) {
      this.#set(Math.min(this.value, 2 * Math.max(this.#peak, pending)));
      this.#periodStart = now;
      this.#peak = 0;
    }
    if (pending > this.#peak) this.#peak = pending;
  }

  noteDone(count: number, begunAt: number, now: number): void {
    const latencyMs = now - begunAt;
    // With the fewest pending, and since the last cut, what is slow is the work itself.
    const metNoQueue = this.value === this.#min && begunAt > this.#cutAt;
    if (latencyMs < this.#bestMs || metNoQueue) this.#bestMs = latencyMs;
    const allowedMs = (this.#timeoutMs - this.#bestMs) * QUEUEING_SHARE;
    const queuedMs = latencyMs - this.#bestMs;
    if (queuedMs <= allowedMs / 2) {
      if (this.value < 2 * this.#peak) this.#set(this.value + count);
    } else if (queuedMs > allowedMs && begunAt > this.#cutAt) {
      // Once in a round trip: the trees that began before a cut say nothing about it.
      this.#cutAt = now;
      this.#set(Math.floor((this.value * (this.#bestMs + allowedMs / 2)) / latencyMs));
    }
  }

  noteTimeout(): void {
    this.#set(this.value - 2);
  }

  #set(value: number): void {
    this.value = Math.max(this.#min, Math.min(this.#max, value));
  }
}
