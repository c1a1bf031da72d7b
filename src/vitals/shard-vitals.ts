import type { Trouble } from "../model/trouble.js";
import type { Histogram } from "./histogram.js";

// A field that ends in `AtMs` or `SinceMs` is a wall time. A watermark is -Infinity before its stream has started, and
// Infinity once it has ended. Counts and watermarks of stages are as of the last commit, and cover all runs of the job.
// Histograms and `blockedMs` start again with each epoch. The rest is as of this instant, and decides no result.

/** What one shard that is running says of itself. */
export interface ShardReading {
  readonly name: string;
  /** Counts the times that it was opened. */
  readonly epoch: number;
  readonly commit: number;
  /** Set while a commit is in flight. */
  readonly committingSinceMs?: number | undefined;
  /** How long the store takes to sync a turn. */
  readonly commitLatency: Histogram;
  /** For each turn that had work, from taking the first of it until the turn was synced. */
  readonly inputToCommit: Histogram;
  /** In the pipeline's order. */
  readonly stages: readonly StageReading[];
  /** Those that it sends on. */
  readonly channels: readonly ChannelReading[];
  readonly keyCounts: readonly KeyCounts[];
}

/** One shard's part of a stage. */
export interface StageReading {
  readonly name: string;
  /** For a source, the bad records too. */
  readonly received: number;
  /** By output: `main`, `late`, `rejects`, `deadLetters` and so on. */
  readonly produced: Readonly<Record<string, number>>;
  readonly inThisEpoch: { readonly received: number; readonly late: number };
  /** Of a computation. A source or sink repeats its output's. */
  readonly inputWatermark: number;
  readonly outputWatermark: number;
  /** The highest timestamp that has been read upstream. */
  readonly highest: number;
  /** Nothing upstream is active, so it holds no watermark back. */
  readonly isIdle: boolean;
  /** Its output that other shards have yet to acknowledge. For a sink, what it has yet to write. */
  readonly backlogBytes: number;
  /** What is full downstream, and makes it wait. */
  readonly blockedBy: readonly Blocker[];
  /** How long it has waited for that in all. Its rate of growth is the stage's backpressure, from 0 to 1. */
  readonly blockedMs: number;
  /** The event time of its next timer or window's end. It may have been cleared since. Infinity if there is none. */
  readonly nextTimer: number;
  /** When the next record that waits for the watermark is due, or Infinity. */
  readonly nextRecordDue: number;
  /** A sample, oldest first, of a few records for each output. Of a source, only those that it set aside. */
  readonly recent: readonly RecentRecord[];
  readonly source?: SourceReading | undefined;
  readonly sink?: SinkReading | undefined;
  /** For `mapAsync`, a remote computation or a bolt. */
  readonly calls?: CallsReading | undefined;
}

/** A stage on a shard. If that is another shard, it is the channel there that is full. */
export interface Blocker {
  readonly stage: string;
  readonly shard: string;
}

export interface RecentRecord {
  readonly output: string;
  /** The key and the value are users' data, cut to a few hundred characters. */
  readonly key: string;
  readonly text: string;
  readonly timestamp: number;
  readonly atMs: number;
}

/**
 * `reading`: it has more, or has not been asked. `held`: it waits for a slower one on another shard. `silent`: all there
 * is has been read, and it holds the watermark. `idle`: silent for longer than `idle`, so it no longer does.
 */
export type PartitionState = "reading" | "held" | "silent" | "idle" | "ended";

export interface PartitionReading {
  readonly name: string;
  readonly state: PartitionState;
  readonly watermark: number;
  readonly records: number;
  readonly silentSinceMs?: number | undefined;
}

export interface SourceReading {
  /** At most 100: those that hold the watermark first, and of them the slowest. */
  readonly partitions: readonly PartitionReading[];
  /** Of all of them. */
  readonly partitionCounts: Readonly<Record<PartitionState, number>>;
  /** How far each record was behind its partition's highest timestamp. */
  readonly lateness: Histogram;
  readonly fractionRead?: number | undefined;
  /** Under at-least-once, the trees that are not done. */
  readonly pendingTrees?: number | undefined;
  /** Set while its system is out of reach. */
  readonly trouble?: Trouble | undefined;
}

export interface SinkReading {
  readonly unwrittenBytes: number;
  /** While it has something to write: since when nothing has become durable. */
  readonly writingSinceMs?: number | undefined;
  /** It holds output back on purpose, to gather larger batches. */
  readonly lingers: boolean;
  /** Set while its destination fails. */
  readonly trouble?: Trouble | undefined;
  /** Stays when the trouble is over. */
  readonly lastFailure?: Trouble | undefined;
}

export interface CallsReading {
  /** Begun, and not answered. */
  readonly outstanding: number;
  /** Records in line behind them. */
  readonly waiting: number;
  readonly oldest?: OutstandingCall | undefined;
}

export interface OutstandingCall {
  readonly key: string;
  readonly sinceMs: number;
  readonly attempts: number;
  readonly lastError?: string | undefined;
}

export interface ChannelReading {
  readonly from: string;
  readonly to: string;
  readonly toShard: string;
  /** Set when it carries the changes to a broadcast table. */
  readonly table?: string | undefined;
  readonly isConnected: boolean;
  readonly backlogBundles: number;
  readonly backlogBytes: number;
  /** While it has a backlog: since when nothing has been acknowledged. */
  readonly waitingSinceMs?: number | undefined;
}

/** An estimate, from a sample, of the records that lately passed this shard on their way into a stage. */
export interface KeyCounts {
  readonly stage: string;
  readonly records: number;
  /** The commonest few. */
  readonly keys: readonly (readonly [key: string, records: number])[];
}
