import type { Restoration } from "./restoration.js";
import type { Settings } from "./settings.js";
import type { ShardState } from "./shard-state.js";

/**
 * Where results go: a description that does no I/O until it is opened. Make one with `fileSink`.
 * The members are the engine's side of it, and may change between releases.
 *
 * Output is encoded within a turn, committed, written, and only then forgotten. So after a crash a batch may be
 * written again, and the writer must make that harmless.
 */
export interface Sink<T> {
  readonly settings: Settings;
  /** Called on the one shard that owns the sink. Refuses a destination that is not as this job left it. */
  open(context: SinkContext): Promise<SinkWriter<T>>;
  /**
   * For a sink that encodes each value without regard to the others. Other shards then encode their own output,
   * and the writer must have `addEncoded`.
   */
  readonly encoder?: () => SinkEncoder<T>;
}

export interface SinkEncoder<T> {
  /** Keeps no reference to the value. */
  add(value: T): void;
  readonly sizeBytes: number;
  /** What has been added since the last call. */
  take(): Uint8Array;
}

export interface SinkContext {
  /** True when the job has no history, so the destination may be replaced. Otherwise it may only be continued. */
  readonly newJob: boolean;
  /** Undefined when this sink has never been opened by the job. */
  readonly stored: StoredSinkPositions | undefined;
  /** Given until the first commit after a restore. The destination may then be ahead of `stored`, or lost. */
  readonly restoration?: Restoration | undefined;
  readonly state: ShardState;
}

/** The destination holds everything up to `written`, and perhaps any part of what follows, up to `committed`. */
export interface StoredSinkPositions {
  readonly written: unknown;
  readonly committed: unknown;
}

export interface SinkWriter<T> {
  /** Where the sink stands after the last batch sealed: any value that state can hold. */
  readonly position: unknown;
  /** Encodes a value into the open batch, and keeps no reference to it. */
  add(value: T): void;
  /** Adds what one of the sink's encoders gave. */
  addEncoded?(values: Uint8Array): void;
  /** Roughly the size of the open batch. */
  readonly openBytes: number;
  /** Closes the open batch and advances `position`. Undefined when nothing was added. */
  seal(): Uint8Array | undefined;
  /** Writes committed batches, which follow those written before, and resolves once they are durable. */
  write(batches: readonly SealedBatch[]): Promise<void>;
  close(): Promise<void>;
}

export interface SealedBatch {
  readonly payload: Uint8Array;
  /** The writer's `position` just after this batch was sealed. */
  readonly position: unknown;
}
