import type { Guarantee } from "../model/guarantee.js";
import type { StateCache } from "../state/cache.js";
import type { Store } from "../state/store.js";
import type { Budget } from "./budget.js";
import type { Clock } from "./clock.js";
import type { Head } from "./head.js";
import type { Identity, Network } from "./network.js";
import type { ShardTracker } from "./tracker.js";

export interface Limits {
  /** The most records and timers in one commit. */
  readonly turnUnits: number;
  readonly cacheBytes: number;
  /** How much unacknowledged output one reader may have before the stages upstream of it wait. */
  readonly outboxBytes: number;
  /** How much of one channel a receiver holds in memory. */
  readonly creditBytes: number;
  /** The least that a watermark moves when only the wall clock moves it. */
  readonly clockStepMs: number;
}

export const DEFAULT_LIMITS: Limits = {
  turnUnits: 524_288,
  cacheBytes: 32 << 20,
  outboxBytes: 32 << 20,
  creditBytes: 8 << 20,
  clockStepMs: 90,
};

/** Whoever runs a shard. */
export interface Driver {
  /** There may be work to do. */
  wake(): void;
  /** Something failed in the background, and the shard must stop. */
  fail(error: unknown): void;
  warn(message: string): void;
}

/** Finds out which keys and partitions a shard's time goes to. It decides no result. */
export interface Sampler {
  /** Comes before each call of a handler. If it returns true, `endCall` follows, unless the handler throws. */
  beginCall(): boolean;
  endCall(stage: string, key: string): void;
  /** A source has taken a batch from a partition that moves with this slot. */
  noteRead(stage: string, slot: number, records: number): void;
}

/** What the parts of one shard share. */
export interface Host extends Driver {
  readonly name: string;
  readonly identity: Identity;
  readonly store: Store;
  readonly network: Network;
  readonly clock: Clock;
  readonly limits: Limits;
  /** As it was when the shard was opened. */
  readonly head: Head;
  readonly cache: StateCache;
  readonly budget: Budget;
  readonly guarantee: Guarantee;
  /** Only under at-least-once. */
  readonly tracker?: ShardTracker | undefined;
  /** Only in a job that autoscales. */
  readonly sampler?: Sampler | undefined;
}
