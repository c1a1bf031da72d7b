import type { Duration } from "../../model/duration.js";
import type { Settings } from "../../model/settings.js";

/**
 * What `customSource` needs to know of a system. `Position` says where a partition resumes: any plain data.
 *
 * @example
 * const orders: SourceConnector<number> = { name: "orders", connect: () => ({ partitions: () => ["all"], read }) };
 */
export interface SourceConnector<Position = unknown, M extends Message = Message> {
  /** Names the source in messages, and in a bad record's `file`. It must hold no secret. */
  readonly name: string;
  /** What gives the positions their meaning, such as a topic. It is stored, and a run with other settings is refused. */
  readonly settings?: Settings;
  /** Every message has a `timestamp`, which is its event time unless the option `time` names another. */
  readonly timestamps?: boolean;
  /** Partitions may appear while the job runs, so they are listed this often, and whenever one has ended. */
  readonly listEvery?: Duration;
  /** Called once on each worker that may read, and again only if it has thrown. */
  connect(context: ConnectContext<Position>): SourceConnection<Position, M> | Promise<SourceConnection<Position, M>>;
  /**
   * Whether an error will pass, so that the call is to be repeated until it does. By default all do but a
   * `MillraceError` and the marks of a bug: a `TypeError`, `RangeError`, `ReferenceError` or `SyntaxError` with no cause.
   */
  isOutage?(error: unknown): boolean;
}

export interface ConnectContext<Position = unknown> {
  /** The job reads up to the present end, so each `read` is to return there. Otherwise it waits for more. */
  readonly bounded: boolean;
  /** Where this worker's partitions stood at the last commit. */
  readonly positions: ReadonlyMap<string, Position>;
  /** Aborted when the job stops. Whatever is waiting must then return or throw. */
  readonly signal: AbortSignal;
  warn(message: string): void;
}

/**
 * One worker's way to the system.
 *
 * @example
 * { partitions: () => ["all"], async *read(_, after = 0) { yield { values: rows.slice(after), position: rows.length }; } }
 */
export interface SourceConnection<Position = unknown, M extends Message = Message> {
  /** All of the source's partitions, whichever worker reads them. */
  partitions(): readonly (string | SourcePartition)[] | Promise<readonly (string | SourcePartition)[]>;
  /**
   * Gives what follows `position`, which is undefined at first, always in the same order. It is asked for no more
   * while the job is behind. After an outage it is called again, with the last position that it gave.
   */
  read(partition: string, position: Position | undefined, signal: AbortSignal): AsyncIterable<SourceChunk<Position, M>>;
  /** The job will never again ask for what comes before `position`. A crash may skip a call. A failure is a warning. */
  committed?(partition: string, position: Position): void | Promise<void>;
  /** Whether anything follows `position`. A job that has finished asks, so as to refuse new input and not ignore it. */
  hasMore?(partition: string, position: Position | undefined): boolean | Promise<boolean>;
  close?(): void | Promise<void>;
}

export interface SourcePartition {
  /** The same in every run. */
  readonly name: string;
  /**
   * Partitions are dealt to the workers in turn by this number, so those with the same one stay together. It must
   * never change. By default it is a hash of the name.
   */
  readonly share?: number;
  /** It is read once these have ended, and starts from their watermark. Only those of its own worker are waited for. */
  readonly parents?: readonly string[];
}

/**
 * Up to a few thousand records of one partition, which are committed together with its position. It may have none.
 *
 * @example
 * yield { messages: page.items, position: page.next, caughtUp: page.isLast };
 */
export interface SourceChunk<Position = unknown, M extends Message = Message> {
  /** Records to be decoded by the option `format`. */
  readonly messages?: readonly M[];
  /** In place of `messages`: records that need no decoding. They belong to the job from here on. */
  readonly values?: readonly unknown[];
  /** Where to resume after these records. Only a chunk with no records may leave it out. */
  readonly position?: Position;
  /**
   * The system has said that there is no more for now. Until the next chunk or error the partition counts as empty,
   * and so may become idle. Otherwise the job waits for it.
   */
  readonly caughtUp?: boolean;
}

/**
 * One record as a broker has it.
 *
 * @example
 * const message: Message = { key: "ada", value: delivery.body, timestamp: delivery.sentAtMs };
 */
export interface Message {
  /** Null is a tombstone. */
  readonly value: Uint8Array | string | null;
  /** For the option `keyed`. A message with none has the key `""`. */
  readonly key?: Uint8Array | string | null | undefined;
  /** In milliseconds since the epoch. */
  readonly timestamp?: number | undefined;
  /** The `line` of a bad record. By default the partition's records are counted from 1. */
  readonly offset?: number | undefined;
}
