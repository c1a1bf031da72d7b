import type { DeadLetter } from "./computation.js";
import type { RecordOrigin } from "./record.js";
import type { Restoration } from "./restoration.js";
import type { Settings } from "./settings.js";
import type { ShardState } from "./shard-state.js";
import type { NoteTrouble } from "./trouble.js";

/**
 * Where results go: a description that does no I/O until it is opened. Make one with `fileSink`, another connector,
 * or `transactionalSink`.
 */
export interface Sink<T> {
  /** Never set. It only carries the type of the values. */
  readonly "~takes"?: (value: T) => void;
}

/**
 * @internal The engine's side of a sink. Output is encoded within a turn, committed, written, and only then forgotten.
 * So after a crash a batch may be written again, and the writer must make that harmless.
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
  /** For a sink that passes its stream on to another pipeline: it is given origins, and its writer `advance`. */
  readonly carriesTime?: boolean;
  /** It uses the files of the host that runs it, so in a cluster its shards are pinned there. */
  readonly usesHost?: boolean;
  /** It can go on after committed batches were lost. Under the weaker guarantees, its batches are then not stored. */
  readonly survivesLoss?: boolean;
  /** Its writer holds batches back to gather more, and so has to learn when the input has ended: see `nudge`. */
  readonly lingers?: boolean;
}

/** A record's place in time. It is valid only during the call. The origin holds only for a sink that `carriesTime`. */
export interface SinkStamp extends Readonly<RecordOrigin> {
  readonly timestamp: number;
  readonly due: number;
}

export interface SinkEncoder<T> {
  /** Keeps no reference to the value. */
  add(value: T, key: string, stamp: SinkStamp): void;
  readonly sizeBytes: number;
  /** What has been added since the last call. */
  take(): Uint8Array;
}

export interface SinkContext {
  /** `PIPELINE/STAGE`. */
  readonly name: string;
  /** True when the job has no history, so the destination may be replaced. Otherwise it may only be continued. */
  readonly newJob: boolean;
  /** Undefined when this sink has never been opened by the job. */
  readonly stored: StoredSinkPositions | undefined;
  /** Given until the first commit after a restore. The destination may then be ahead of `stored`, or lost. */
  readonly restoration?: Restoration | undefined;
  /** For a sink that `survivesLoss`: the batches after `stored.written` are gone, and the next is the next sealed. */
  readonly losesBatches?: boolean;
  readonly state: ShardState;
  warn(message: string): void;
  readonly noteTrouble?: NoteTrouble;
  /**
   * Within `write`, gives one or more records to the sink's dead-letter stream, and throws if nothing reads it.
   * `remember` is called in the turn that takes them, and may set `state`. Resolves once that turn is committed.
   */
  setAside(records: readonly RefusedRecord[], remember: () => void): Promise<void>;
}

export type RefusedRecord = Pick<DeadLetter<unknown>, "key" | "timestamp" | "value" | "error">;

/** The destination holds everything up to `written`, and perhaps any part of what follows, up to `committed`. */
export interface StoredSinkPositions {
  readonly written: unknown;
  readonly committed: unknown;
}

export interface SinkWriter<T> {
  /** Where the sink stands after the last batch sealed: any value that state can hold. */
  readonly position: unknown;
  /** For a destination that may be out of reach at `open`: the stages upstream wait for this. A rejection stops the job. */
  readonly ready?: Promise<void>;
  /** Encodes a value into the open batch, and keeps no reference to it. */
  add(value: T, key: string, stamp: SinkStamp): void;
  /** Adds what one of the sink's encoders gave. */
  addEncoded?(values: Uint8Array): void;
  /** Called as a turn ends: all that is still to be added is due at `watermark` or later. See `Progress`. */
  advance?(watermark: number, highest: number): void;
  /** Roughly the size of the open batch. */
  readonly openBytes: number;
  /** The open batch is to be sealed before anything more is added. */
  readonly isBatchFull?: boolean;
  /** Closes the open batch and advances `position`. Undefined when nothing was added. */
  seal(): Uint8Array | undefined;
  /** Writes committed batches, which follow those written before, and resolves once they are durable. */
  write(batches: readonly SealedBatch[], backlog: SinkBacklog): Promise<void>;
  /** Called after each commit, and at rest. `isPressed` when no more can come until what is stored has been written. */
  nudge?(isPressed: boolean): void;
  /** The shard is stopping: rather than wait for its destination, `write` is to reject with `LEFT_UNWRITTEN`. */
  hurry?(): void;
  close(): Promise<void>;
}

/** Lets one `write` go on past the batches that it was given. It must have written all that it takes when it resolves. */
export interface SinkBacklog {
  /** The next batch, if it is committed. Throws `LEFT_UNWRITTEN` once the shard is closing. */
  take(): SealedBatch | undefined;
  /** These, the oldest that were given or taken, are durable. */
  acknowledge(batches: readonly SealedBatch[]): void;
}

/** The batches stay stored, and are written when the shard next runs. Registered, since Millrace may be loaded twice. */
export const LEFT_UNWRITTEN = Symbol.for("millrace.leftUnwritten");

export interface SealedBatch {
  readonly payload: Uint8Array;
  /** The writer's `position` just after this batch was sealed. */
  readonly position: unknown;
}
