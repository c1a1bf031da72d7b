import { invariant } from "../model/errors.js";
import type { StateCache } from "../state/cache.js";
import type { KeyScope } from "../state/key-scope.js";
import { ShardMap } from "../state/shard-map.js";
import { compareText } from "../timers/durable-queue.js";
import { ENDED, NOT_STARTED, type Progress } from "../watermark/progress.js";
import { BroadcastRows, type Version } from "./broadcast-rows.js";
import type { BundleTarget } from "./bundle.js";
import { Hop } from "./hop.js";
import type { Schedule, Waiting } from "./schedule.js";
import type { Emit } from "./stamp.js";

/** Before a partition's name, it puts a change ahead of the records of its instant. */
const FIRST = "\0";

/** It waits for `at`, which is later than `due` if its sender was idle. */
type WaitingChange = readonly [
  at: number,
  firstAndPartition: string,
  position: number,
  branch: string,
  key: string,
  due: number,
  value: unknown,
  table: string,
];

/** The table that an entry of the schedule changes. Undefined for a record. */
export function tableOf(entry: Waiting): string | undefined {
  return entry[7] as string | undefined;
}

/**
 * Applies the changes to one shard's copy of a broadcast table. For an ordered computation they wait in the schedule,
 * among its records and timers. For any other they apply as they come.
 *
 * Invariant: a key's latest change wins, so all copies end up the same, whichever way the changes reach them. A
 * deletion that is applied early is therefore remembered, until the watermark says that nothing older can come.
 */
export class BroadcastInput {
  readonly rows: BroadcastRows;
  readonly #name: string;
  readonly #deletions: ShardMap<Version>;
  readonly #schedule: Schedule;
  readonly #ordered: boolean;

  constructor(
    name: string,
    stage: { name: string; ordered: boolean; cache: StateCache; scope: KeyScope; schedule: Schedule },
  ) {
    const suffix = encodeURIComponent(name);
    this.rows = new BroadcastRows(stage.cache, `${stage.name}/broadcast-${suffix}`, stage.scope);
    this.#deletions = new ShardMap(stage.cache, `${stage.name}/deleted-${suffix}`);
    this.#name = name;
    this.#schedule = stage.schedule;
    this.#ordered = stage.ordered;
  }

  /** Takes changes in event time. */
  readonly timed = targetOf((key, value, stamp) => {
    const { due, partition, position, branch } = stamp;
    if (!this.#ordered) {
      this.#apply(key, value, [due, partition, position, branch]);
      if (!isDeletion(value)) return;
    }
    const at = this.#schedule.admit(stamp).due;
    const change: WaitingChange = [at, FIRST + partition, position, branch, key, due, value, this.#name];
    this.#schedule.waiting.push(change);
  });

  /** Takes rows that have no time, and so have always been there. It goes with `untilEnded`. */
  readonly timeless = targetOf((key, value, { partition, position, branch }) => {
    this.#apply(key, value, [NOT_STARTED, partition, position, branch]);
  });

  /** Precondition: the watermark has passed the entry, and `tableOf` it is this table. */
  release(entry: Waiting): void {
    const [, partition, position, branch, key, due, value] = entry as WaitingChange;
    const version: Version = [due, partition.slice(FIRST.length), position, branch];
    this.#schedule.tableChanges++;
    if (this.#apply(key, value, version) && isDeletion(value)) this.#deletions.delete(key);
  }

  /** False if the key has had a later change. */
  #apply(key: string, value: unknown, version: Version): boolean {
    const deletion = this.#deletions.size > 0 ? this.#deletions.get(key) : undefined;
    const latest = deletion ?? this.rows.get(key)?.[1];
    if (latest && isEarlier(version, latest)) return false;
    if (isDeletion(value)) {
      this.rows.delete(key);
      this.#deletions.set(key, version);
    } else {
      this.rows.set(key, [value, version]);
      if (deletion) this.#deletions.delete(key);
    }
    return true;
  }
}

/** The way from a stage to a broadcast table. Nothing changes a row, so all shards can be given the same one. */
export class BroadcastHop extends Hop {
  override entry(): Emit {
    return (key, value, stamp) => {
      for (const target of this.targets) target.receive(key, value, stamp);
    };
  }
}

/** The progress of a stream whose times mean nothing: it holds its reader back until it has ended. */
export function untilEnded(progress: Progress): Progress {
  return {
    get watermark(): number {
      return progress.watermark === ENDED ? ENDED : NOT_STARTED;
    },
    highest: NOT_STARTED,
    idle: false,
    sole: false,
  };
}

function targetOf(receive: Emit): BundleTarget {
  return { receive, absorb: () => invariant(false, "nothing is combined on the way to a broadcast table") };
}

function isDeletion(value: unknown): boolean {
  return value === null || value === undefined;
}

function isEarlier(a: Version, b: Version): boolean {
  if (a[0] !== b[0]) return a[0] < b[0];
  return (compareText(a[1], b[1]) || a[2] - b[2] || compareText(a[3], b[3])) < 0;
}
