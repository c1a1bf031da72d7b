/**
 * One of a spout's tasks.
 *
 * @example
 * const counter = (task: SpoutTask<number>) => {
 *   let last = task.resumeAfter ?? 0;
 *   return { next: () => (last < 100 ? task.emit(++last, last) : task.end()) };
 * };
 */
export interface SpoutTask<T, Id = number> {
  /** This is task `index` of `count`, from 0. */
  readonly index: number;
  readonly count: number;
  /** Where an earlier run left off: the id of a message that is done with, as are all that came before it. */
  readonly resumeAfter: Id | undefined;
  /** Aborted when the task stops: the time to close what it has opened. */
  readonly signal: AbortSignal;
  /** Sends a copy of `value`. `id` is plain data, such as an offset or a receipt, and comes back in `ack` and `fail`. */
  emit(value: T, id: Id): void;
  /** There is no more, in this run or a later one. */
  end(): void;
}

/**
 * What one task of a spout does. Each function may be asynchronous, and an error in any of them stops the job.
 *
 * @example
 * const spout: Spout<string> = { next: pollQueue, ack: (receipt) => queue.delete(receipt) };
 */
export interface Spout<Id = number> {
  /** Emits any number of messages. It is called whenever there is room, never twice at once, and after a pause if it emitted none. */
  next(): unknown;
  /** All that came of the message is acknowledged and durable. Under at-most-once: it has been read. */
  ack?(id: Id): unknown;
  /** A try has failed or timed out. Millrace replays the message itself, or else has made it a dead letter. */
  fail?(id: Id, failure: { readonly reason: string; readonly willReplay: boolean }): unknown;
}

export type StartSpout<T, Id> = (task: SpoutTask<T, Id>) => Spout<Id>;
