import type { IncomingMessage, Place } from "./client.js";

/** Roughly what a message's object and buffers take beside its bytes. */
const MESSAGE_OVERHEAD_BYTES = 300;

/** A run of one partition's messages. It may have none, and only move past what holds no message. */
export interface Stretch {
  readonly messages: readonly IncomingMessage[];
  /** The offset to go on from. */
  readonly next: number;
  /** The broker has no more for now. */
  readonly isAtEnd: boolean;
}

/** The log does not have the offset that is to be read next. */
export class OffsetMissing extends Error {
  constructor(
    readonly offset: number,
    readonly earliest: number,
    readonly latest: number,
  ) {
    super(`the offset ${offset} is not within ${earliest} to ${latest}`);
  }
}

/** What has been fetched for one partition's reader, and not yet taken. */
export class Lane {
  /** Every offset below this has been queued, or holds no message. */
  next: number;
  isAtEnd = false;
  heldBytes = 0;
  /** How many checks have begun since anything arrived. */
  quietChecks = 0;
  /** Thrown once the queue has been taken. */
  failure: unknown;
  /** Set while the reader waits. */
  wake: (() => void) | undefined;
  readonly #queue: (Stretch & { readonly sizeBytes: number })[] = [];

  constructor(
    readonly place: Place,
    from: number,
    /** No offset from here on is wanted. */
    readonly until: number,
  ) {
    this.next = from;
  }

  get isWanted(): boolean {
    return this.next < this.until && this.failure === undefined;
  }

  get isEmpty(): boolean {
    return this.#queue.length === 0;
  }

  /** Precondition: there is at least one, and they are in order. */
  add(fetched: readonly IncomingMessage[]): void {
    const after = fetched.at(-1)!.offset + 1;
    if (after <= this.next) return;
    const isWhole = fetched[0]!.offset >= this.next && after <= this.until;
    this.#push(
      isWhole ? fetched : fetched.filter(({ offset }) => offset >= this.next && offset < this.until),
      after,
      false,
    );
  }

  /** The position moves past any last markers too, or retention could seem to have taken unread messages. */
  reachEnd(offset: number): void {
    if (offset >= this.next) this.#push([], offset, true);
  }

  /** Tells the reader when the partition is no longer known to be at its end, or is so again. */
  setAtEnd(isAtEnd: boolean): void {
    if (isAtEnd !== this.isAtEnd) this.#queueUp({ messages: [], next: this.next, isAtEnd }, 0);
  }

  fail(failure: unknown): void {
    this.failure ??= failure;
    this.#wakeReader();
  }

  take(): Stretch | undefined {
    const stretch = this.#queue.shift();
    this.heldBytes -= stretch?.sizeBytes ?? 0;
    return stretch;
  }

  #push(messages: readonly IncomingMessage[], next: number, isAtEnd: boolean): void {
    let sizeBytes = messages.length * MESSAGE_OVERHEAD_BYTES;
    for (const { key, value } of messages) sizeBytes += (key?.length ?? 0) + (value?.length ?? 0);
    this.next = Math.min(next, this.until);
    this.quietChecks = 0;
    this.#queueUp({ messages, next: this.next, isAtEnd }, sizeBytes);
  }

  #queueUp(stretch: Stretch, sizeBytes: number): void {
    // Only the latest news is kept, so that a reader who is not reading is left no more than the messages.
    if (this.#queue.at(-1)?.messages.length === 0) this.#queue.pop();
    this.#queue.push({ ...stretch, sizeBytes });
    this.isAtEnd = stretch.isAtEnd;
    this.heldBytes += sizeBytes;
    this.#wakeReader();
  }

  #wakeReader(): void {
    this.wake?.();
    this.wake = undefined;
  }
}
