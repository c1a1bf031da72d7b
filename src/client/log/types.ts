import type { Duration } from "../../model/duration.js";

/**
 * A log by its name, or by its name and id, which a log that was deleted and made again does not match. A
 * `LogDescription` is one.
 *
 * @example
 * await logs.get({ name: "clicks", id: saved.logId });
 */
export type LogName = string | { readonly name: string; readonly id: string };

/**
 * @example
 * await logs.create("clicks", { shards: 4, retention: "7d", producers: ["eu", "us"] });
 */
export interface CreateLogOptions {
  /** 1 by default. */
  readonly shards?: number | undefined;
  /** How long after its append a record is kept. 24h by default. */
  readonly retention?: Duration | undefined;
  /** The oldest records go once the log is larger than this. By default there is no limit. */
  readonly retentionBytes?: number | undefined;
  /** They hold the watermark back before they connect, and when all have ended, so has the log. */
  readonly producers?: readonly string[] | undefined;
}

/**
 * A log as of its last commit. A watermark is `-Infinity` before there is one, and `Infinity` after the end.
 *
 * @example
 * const open = (await logs.describe("clicks")).shards.filter((shard) => shard.children.length === 0);
 */
export interface LogDescription {
  readonly name: string;
  readonly id: string;
  readonly createTime: number;
  readonly retentionMs: number;
  readonly retentionBytes: number | undefined;
  /** What is retained. */
  readonly records: number;
  readonly sizeBytes: number;
  readonly watermark: number;
  readonly openShards: number;
  /** The lineage, parents before their children. */
  readonly shards: readonly {
    readonly id: number;
    /** It has the keys whose slots are in `[firstSlot, endSlot)`. */
    readonly firstSlot: number;
    readonly endSlot: number;
    readonly parents: readonly number[];
    /** Empty while the shard is open. */
    readonly children: readonly number[];
    /** It retains the records in `[oldestSequence, nextSequence)`. */
    readonly oldestSequence: number;
    readonly nextSequence: number;
  }[];
  readonly producers: readonly {
    readonly name: string;
    readonly nextSequence: number;
    readonly watermark: number;
    readonly declared: boolean;
    readonly holdsWatermark: boolean;
    readonly ended: boolean;
  }[];
  readonly groups: readonly LogGroup[];
}

/**
 * A consumer group, as its log describes it. `lag` counts the records after the checkpoints.
 *
 * @example
 * const behind = (await logs.describe("orders")).groups.filter((group) => group.lag > 10_000);
 */
export interface LogGroup {
  readonly name: string;
  readonly lag: number;
  /** Those that are live. */
  readonly members: readonly string[];
  /** Those that the group has not finished. */
  readonly shards: readonly {
    readonly id: number;
    /** The sequence number of the last record that has been processed. */
    readonly checkpoint: number;
    readonly lag: number;
    readonly member: string | undefined;
  }[];
}

/**
 * A record to append. Its `value` is stored as JSON; `data` is stored as it is, and text as UTF-8.
 *
 * @example
 * await logs.append("clicks", [{ key: click.user, value: click, timestamp: click.at }]);
 */
export type NewLogRecord<T = unknown> = ({ readonly value: T } | { readonly data: Uint8Array | string }) & {
  readonly key: string;
  /** The event time. By default the append time. */
  readonly timestamp?: number | Date | undefined;
  /** For a record that is behind: when it counts as having arrived. */
  readonly due?: number | undefined;
  /** @internal Kept for the reader. A pipeline orders records that are due at the same time by it. */
  readonly origin?: Uint8Array | undefined;
};

/**
 * Who is appending. With neither, the client is a temporary producer, which covers its own retries but not yours.
 *
 * @example
 * logs.writer("usage", { producer: "gateway-1", sequence: 1 })
 */
export interface ProducerOptions {
  /** One process at a time may use a name. */
  readonly producer?: string | undefined;
  /**
   * Numbers the records from here, for a producer that replays them in the same order after its own restart: those
   * whose numbers the log has taken are not stored again. A sequence starts at 1. By default it goes on where it stood.
   */
  readonly sequence?: number | undefined;
}

/**
 * Where the records of an append are stored. A duplicate from before its producer's last 100 appends, or that is no
 * longer retained, has 0 in both.
 *
 * @example
 * const { shards, sequences } = await logs.append("clicks", [{ key: "ada", value: click }]);
 */
export interface LogReceipt {
  readonly shards: readonly number[];
  readonly sequences: readonly number[];
  /** How many, from the first, had been stored before: by an earlier run, or just before a connection broke. */
  readonly duplicates: number;
}

/**
 * Appends many records in order: it batches them, keeps several requests under way, and sends each again until it is
 * committed. If the server refuses one, the writer has failed for good, and every method throws the same `CallError`.
 *
 * @example
 * const writer = logs.writer<Click>("clicks");
 * for (const click of clicks) if (!writer.add({ key: click.user, value: click })) await writer.ready();
 * await writer.close();
 */
export interface LogWriter<T = unknown> {
  /** How many records, from the first that was added, are known to be committed. */
  readonly committed: number;
  /** How many of those had been stored before. */
  readonly duplicates: number;
  /** Keeps no reference to the record. Returns false when it is time to wait for `ready`. */
  add(record: NewLogRecord<T>): boolean;
  /** Promises that no record added from now on is due earlier. It needs a named producer, as `end` does. */
  watermark(time: number | Date): void;
  /** Resolves when there is room for more. */
  ready(): Promise<void>;
  /** Resolves once all that has been added is committed. */
  flush(): Promise<void>;
  /** Flushes, and ends the stream. The producer goes on holding the watermark. */
  close(): Promise<void>;
  /** Closes, and declares that the producer has no more records, ever. */
  end(): Promise<void>;
}

/**
 * @example
 * logs.subscribe("clicks", { shard: 2, from: { sequence: 1000 }, signal })
 */
export interface LogReadOptions {
  /** By default the whole log, parents before their children. A cursor implies its shard. */
  readonly shard?: number | undefined;
  /** `"oldest"` (the default), `"newest"`, a cursor, a sequence number in `shard`, or an append time. */
  readonly from?: string | { readonly sequence: number } | { readonly time: number | Date } | undefined;
  /** The most records in a page, which also ends at 10,000 or about 1 MiB. */
  readonly limit?: number | undefined;
}

/**
 * One record of a log. Store `cursor` together with what you make of it, and each record takes effect once.
 *
 * @example
 * for (const { value, cursor } of page.records) await save(value, cursor);
 */
export interface LogRecord<T = unknown> {
  readonly shard: number;
  readonly sequence: number;
  readonly key: string;
  readonly data: Buffer;
  /** `data` as JSON, parsed each time that it is read. Throws if it is not JSON. */
  readonly value: T;
  readonly timestamp: number;
  /** When it counts as having arrived: `timestamp`, unless it is behind. Never less than `watermark`. */
  readonly due: number;
  /** @internal */
  readonly origin: Uint8Array;
  readonly appendTime: number;
  /** The log's watermark just before this record. */
  readonly watermark: number;
  /** The place just after this record. */
  readonly cursor: string;
}

/**
 * Records that were read together.
 *
 * @example
 * const { records, cursor } = await logs.get<Click>("clicks", { from: savedCursor });
 */
export interface LogPage<T = unknown> {
  readonly logId: string;
  readonly records: readonly LogRecord<T>[];
  /** The place after these records. It holds the log's id and the shard. */
  readonly cursor: string;
  /** No later record is due earlier. `-Infinity` before there is a watermark, and `Infinity` once the log has ended. */
  readonly watermark: number;
  /** There was no further record when the page was read. */
  readonly caughtUp: boolean;
  /** There never will be: the shard is closed, or the log has ended. */
  readonly ended: boolean;
  /** Of a closed shard that has been read to its end. Start on a child once all of its parents have been. */
  readonly children: readonly number[];
}
