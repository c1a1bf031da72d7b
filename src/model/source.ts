import type { RecordOrigin } from "./record.js";
import type { Settings } from "./settings.js";
import type { ShardState } from "./shard-state.js";
import type { NoteTrouble } from "./trouble.js";

/**
 * Where records come from: a description that does no I/O until it is opened. Make one with `fileSource`, another
 * connector, or `customSource`.
 */
export interface Source<T> {
  /** Never set. It only carries the type of the records. */
  readonly "~gives"?: T;
}

/** @internal The engine's side of a source. */
export interface Source<T> {
  readonly settings: Settings;
  /** False when more may come, in this run or a later one. */
  readonly finite: boolean;
  /** For a source that is not finite: its input may come to an end all the same, so `"ended"` is final. */
  readonly mayEnd?: boolean;
  /** Its batches have `keys`. */
  readonly keyed?: boolean;
  /** How long after its timestamp a record that is on time may be due. By default 0. */
  readonly lagMs?: number;
  readonly timing: SourceTiming;
  /** Senders wait for its records to be taken, so it is never held back for a slower source. */
  readonly pushed?: boolean;
  /** Opened at an earlier position, it does not give the same records again. At-least-once refuses it. */
  readonly readsOnce?: boolean;
  /** It uses the files of the host that runs it, so in a cluster its shards are pinned there. */
  readonly usesHost?: boolean;
  /** Called once on each shard that reads it. Should fail here if it can, since nothing has been stored yet. */
  open(context: SourceContext): Promise<SourceReader<T>>;
}

/** A source whose records come with keys, so that its stream needs no `keyBy`. */
export interface KeyedSource<T> extends Source<T> {
  readonly keyed: true;
}

export interface SourceTiming {
  /** False when records carry no time; the engine then stamps them with the wall clock. */
  readonly eventTime: boolean;
  /** How far a partition's watermark trails its highest timestamp. Undefined holds it until the partition ends. */
  readonly maxDelayMs: number | undefined;
  /** Where `maxDelayMs` applies, a record further than this ahead of the wall clock is a bad record. */
  readonly maxAheadMs: number;
  /** How long a partition is empty before it stops holding the watermark back. Undefined is for ever. */
  readonly idleMs: number | undefined;
}

/** The times that one side of a backfill answers for: `[fromMs, untilMs)`. Its other records go to `OVERLAP_OUTPUT`. */
export interface TimeSpan {
  readonly fromMs: number;
  readonly untilMs: number;
}

export const ALL_TIME: TimeSpan = { fromMs: Number.NEGATIVE_INFINITY, untilMs: Number.POSITIVE_INFINITY };

export const OVERLAP_OUTPUT = "overlap";

export interface SourceContext {
  /** The committed `position` of every partition that this shard has read from. */
  readonly positions: ReadonlyMap<string, unknown>;
  /** The source ended in an earlier run and its windows are closed: `open` must refuse any new input. */
  readonly finished: boolean;
  readonly share: Share;
  /** Records on time are only folded, and nothing of a batch is kept past the next poll, so its memory may be reused. */
  readonly foldsAtOnce?: boolean;
  /** For the first reader only. */
  readonly state: ShardState;
  /**
   * Runs the stateless steps that follow the source on a value, at any time, and throws if one of them does. The
   * result takes the value's place in a batch that is marked `prepared`. `timestamp` is the one that the batch will give.
   */
  prepare(value: unknown, timestamp: number | undefined): unknown;
  /** Asks to be polled again: input has arrived, a partition has appeared, or reading has failed. */
  wake(): void;
  warn(message: string): void;
  readonly noteTrouble?: NoteTrouble;
}

/** Each partition must be read by one reader: the first, or the one that `takes` it. Its position moves with it. */
export interface Share {
  /** This is reader `index` of `count`. Both change when the job is resharded, but the first stays the first. */
  readonly index: number;
  readonly count: number;
  /** Whether this reader has the source's `nth` partition, counting from 0 in the same order in every run. */
  takes(partition: string, nth: number): boolean;
}

/** The engine polls within a turn, so that what is parsed is used at once. Waiting is done in the background. */
export interface SourceReader<T> {
  /** This reader's partitions, by stable names. The same array until the set changes. */
  partitions(): readonly string[];
  /** True when the whole source, over all readers, has one partition. */
  readonly sole: boolean;
  /** Stays true while partitions may still appear, so the run goes on although all that are known have ended. */
  readonly live: boolean;
  /** The next records of a partition: a few thousand at most. Throws if the partition cannot be read. */
  poll(partition: string): SourceBatch<T> | SourceStatus;
  /** The part of this reader's input that has been polled, from 0 to 1, where the size is known. */
  fractionRead?(): number | undefined;
  close(): Promise<void>;
}

/**
 * Why there is no batch. `"loading"`: there is more, and `wake` will say when it is at hand. `"empty"`: all there
 * is has been read, and `wake` will say when there is more. `"ended"`: there is no more in this run.
 */
export type SourceStatus = "loading" | "empty" | "ended";

/** The values belong to the engine from here on. The methods are called only before the next poll. */
export interface SourceBatch<T> {
  readonly values: readonly T[];
  /** The values are what `SourceContext.prepare` returned. */
  readonly prepared?: boolean;
  /** One for each value, in whole milliseconds. Absent when the source has no event time. */
  readonly timestamps?: ArrayLike<number>;
  /** One for each value: it is due no earlier than this. */
  readonly dues?: ArrayLike<number>;
  /** One for each value, from a source that is `keyed`. Not with `prepared`. */
  readonly keys?: readonly string[];
  /** In place of `values`, which is then empty. Only where the context `foldsAtOnce`. */
  readonly packed?: PackedValues<T> | undefined;
  readonly rejects?: readonly BadRecord[];
  /** A watermark that the partition itself declares. It takes effect after these records. */
  readonly watermark?: number;
  /** Only the position moves, so a partition that is empty or idle stays so. */
  readonly isQuiet?: boolean;
  /** Roughly how much input this was, so that turns can be bounded in bytes. */
  readonly sizeBytes: number;
  /** Where to resume after this batch: any value that state can hold. It is committed with the batch's effects. */
  readonly position: unknown;
  /** Called once the batch's effects are synced: the time to acknowledge it. */
  readonly committed?: () => void;
  /** Where each message is tracked: called at any later time, once all that came of a value is durable. */
  readonly acked?: (index: number) => void;
  /** Likewise, for each try that fails. The engine replays the value, or after the last try makes it a dead letter. */
  readonly failed?: (index: number, reason: string, isLastTry: boolean) => void;
  /** Where a record stands in the input, for when the engine rejects it. */
  locate(index: number): Omit<BadRecord, "reason">;
  /** For a source that reads only the fields in use: the value of a record that is behind, and so may be late. */
  whole?(index: number): T;
  /** Writes a record's origin, in place of its partition and count. Called only where origins are used. */
  trace?(index: number, origin: RecordOrigin, source: string): void;
}

/** A batch's values in a form that takes no object for each. */
export interface PackedValues<T> {
  readonly count: number;
  /** Small numbers. Values with the same code of one codebook are given the same key. A negative code says nothing. */
  readonly keyCodes: Int32Array;
  readonly codebook: object;
  /** The value, for aggregates to read until the next call. It may lack what only its key is made from. */
  peek(index: number): T;
  valueAt(index: number): T;
}

/** Input that could not be taken as a record. */
export interface BadRecord {
  readonly file: string;
  readonly line: number;
  readonly reason: string;
  readonly text: string;
}

export function countOf({ values, packed }: SourceBatch<unknown>): number {
  return packed ? packed.count : values.length;
}

export function valueIn<T>({ values, packed }: SourceBatch<T>, index: number): T {
  return packed ? packed.valueAt(index) : values[index]!;
}
