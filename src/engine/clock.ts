/** A wait that is about a call to the outside: for its reply, or before its next attempt. */
export type CallWait = "deadline" | "backoff";

/** The engine's whole view of time and chance, so that a simulator can supply both. */
export interface Clock {
  /** Wall time in whole milliseconds. It may jump either way. */
  now(): number;
  /** Calls back once, unless the returned function is called first. */
  after(delayMs: number, callback: () => void, wait?: CallWait): () => void;
  /** Calls back as soon as pending I/O has had its turn. */
  soon(callback: () => void): void;
  /** Milliseconds, with their fraction, that never jump. Shards keep vitals only under a clock that has it. */
  readonly stopwatch?: () => number;
  /** Uniform in [0, 1). */
  random(): number;
}
