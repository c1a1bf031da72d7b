import type { Guarantee } from "../model/guarantee.js";
import type { TimeDomain } from "../model/record.js";
import type { Trouble } from "../model/trouble.js";
import type { RecentRecord, ShardReading } from "./shard-vitals.js";

/** All that can be seen of a running job at one instant. shard-vitals.ts explains the units. */
export interface Vitals {
  readonly job: string;
  readonly guarantee: Guarantee;
  readonly atMs: number;
  /** In the pipeline's order, so each comes after those that feed it. */
  readonly stages: readonly StageVitals[];
  readonly shards: readonly ShardVitals[];
  readonly workers: readonly WorkerVitals[];
  /** Only with `--cluster`. */
  readonly cluster?: ClusterVitals | undefined;
}

/** What does not change while a job runs, but for `shards`. */
export interface StageOutline {
  readonly name: string;
  readonly kind: "source" | "computation" | "sink";
  /** The connector or operator, such as `file`, `grpc` or `window`. Empty for a user's own computation. */
  readonly type: string;
  readonly node: string;
  readonly shards: readonly string[];
  readonly inputs: readonly StageInput[];
  /** Only for a source. */
  readonly timing?: SourceOutline | undefined;
}

export interface StageInput {
  readonly stage: string;
  readonly output: string;
  /** Set when it fills a broadcast table. */
  readonly table?: string | undefined;
}

export interface SourceOutline {
  readonly isFinite: boolean;
  readonly hasEventTime: boolean;
  readonly maxDelayMs?: number | undefined;
  readonly idleMs?: number | undefined;
}

/** A stage, added up over those of its shards that are up. */
export interface StageVitals extends StageOutline {
  /** A shard is missing from these figures. */
  readonly isPartial: boolean;
  readonly received: number;
  readonly produced: Readonly<Record<string, number>>;
  readonly late: number;
  readonly rejected: number;
  readonly deadLetters: number;
  /** For a sink, both are those of the stages that feed it. */
  readonly inputWatermark: number;
  readonly outputWatermark: number;
  readonly highest: number;
  readonly isIdle: boolean;
  readonly backlogBytes: number;
  readonly isBlocked: boolean;
  /** The keys that lately had the most records, the hottest first. At most 10. */
  readonly hotKeys: readonly HotKey[];
  /** The newest first, and at most 10 for each output. What a sink is given is found at its `inputs`. */
  readonly recent: readonly RecentRecord[];
}

export interface HotKey {
  readonly key: string;
  /** Of the stage's records, from 0 to 1. An estimate. */
  readonly share: number;
  readonly shard: string;
}

export type ShardVitals = { readonly name: string; readonly node: string } & (
  | ({ readonly isUp: true } & ShardReading)
  | { readonly isUp: false; readonly problem: string }
);

/** A process that hosts shards, or the place of one. */
export interface WorkerVitals {
  /** Stays the same when it is restarted. */
  readonly name: string;
  readonly shards: readonly string[];
  readonly isUp: boolean;
  /** Why it is not up. */
  readonly problem?: string | undefined;
  readonly address?: string | undefined;
  /** By its supervisor in this run. Undefined when it has none: its shards' epochs then tell. */
  readonly restarts?: number | undefined;
  readonly lastDeath?: Trouble | undefined;
  /** Undefined when it is not up. */
  readonly process?: ProcessReading | undefined;
}

export interface ProcessReading {
  readonly pid: number;
  readonly startedAtMs: number;
  readonly cpuMs: number;
  readonly residentBytes: number;
}

export interface ClusterVitals {
  readonly isPaused: boolean;
  /** False until the worker that answers has joined, and while it is cut off. */
  readonly hasJoined: boolean;
  /** Set while the worker that answers cannot reach the database. */
  readonly outage?: Trouble | undefined;
}

/** One key's committed state, as text that is cut to size. */
export interface KeyDetails {
  readonly stage: string;
  readonly key: string;
  readonly shard: string;
  /** What `millrace get` shows: for a window, those that are open. Undefined when there is nothing. */
  readonly state?: string | undefined;
  /** Its named maps and lists, each with its first 20 items. */
  readonly collections: readonly KeyCollection[];
  /** The first 100. */
  readonly timers: readonly { readonly tag: string; readonly time: number; readonly domain: TimeDomain }[];
  readonly hasMoreTimers: boolean;
}

export interface KeyCollection {
  readonly name: string;
  readonly kind: "map" | "list";
  readonly size: number;
  readonly items: readonly string[];
}

/** A way to look at a whole job from one of its processes. It changes nothing. */
export interface JobProbe {
  /** Waits a second or two for other processes, and then names their shards as down. Rejects once the job stops. */
  vitals(): Promise<Vitals>;
  /** With only the workers that this run started, and their shards. It asks no other node or worker of a cluster. */
  ownVitals(): Promise<Vitals>;
  /** Rejects with `FIX_USAGE` unless `stage` is a computation, and with another error if the key's shard is down. */
  key(stage: string, key: string): Promise<KeyDetails>;
}
