import type { TimeDomain, Timer } from "../model/record.js";
import type { StateCache } from "../state/cache.js";
import type { KeyScope } from "../state/key-scope.js";
import { type TreeNode, treeDelete, treeGet, treeNearest, treeSet } from "../state/tree.js";
import { compareText, DurableQueue, type QueueOrder } from "./durable-queue.js";

export type Origin = readonly [partition: string, position: number, branch: string];

/** The record or timer that is being run when a timer is set. */
export interface TimerCause {
  readonly due: number;
  readonly isTimer: boolean;
  origin(): Origin;
}

export interface DueTimer extends Timer {
  /** What the timer produces or schedules is due no earlier than this. */
  readonly due: number;
  readonly setByTimer: boolean;
  /** Its cause's, for a timer whose time had already come. Such a timer can fire many times at one instant. */
  readonly origin: Origin | undefined;
}

/** Kept in the key's state under its tag. It is the truth; the queue only says when to look. */
type StoredTimer = [
  time: number,
  causeDue: number,
  isWall: boolean,
  setByTimer: boolean,
  queuedAt: number,
  origin?: Origin,
];
export type Wake = readonly [at: number, time: number, key: string, tag: string];

const TREE = "t";

const WAKE_ORDER: QueueOrder<Wake> = {
  compare: (a, b) => a[0] - b[0] || a[1] - b[1] || compareText(a[2], b[2]) || compareText(a[3], b[3]),
  width: 4,
};

/** An event-time timer fires no earlier than its cause is due. */
function firesAt(timer: StoredTimer): number {
  return timer[2] ? timer[0] : Math.max(timer[0], timer[1]);
}

/**
 * One stage's timers, in both domains. Clearing a timer or moving it later leaves the queue alone: a wake is
 * checked against the key's state when it comes up. So a timer that every record pushes back costs one write.
 */
export class Timers {
  readonly #scope: KeyScope;
  readonly #event: DurableQueue<Wake>;
  readonly #wall: DurableQueue<Wake>;

  constructor(cache: StateCache, stage: string, scope: KeyScope) {
    this.#scope = scope;
    this.#event = new DurableQueue(cache, `${stage}/event`, WAKE_ORDER);
    this.#wall = new DurableQueue(cache, `${stage}/wall`, WAKE_ORDER);
  }

  /** No timer of this domain fires earlier. */
  nextTime(domain: TimeDomain): number {
    return this.#queue(domain === "wall").nextTime;
  }

  /** Sets a timer of the scope's current key. */
  set(tag: string, time: number, domain: TimeDomain, cause: TimerCause): void {
    const root = this.#scope.treeToFill(TREE);
    const isWall = domain === "wall";
    const old = treeGet(this.#scope, root, tag) as StoredTimer | undefined;
    const timer: StoredTimer = [time, cause.due, isWall, cause.isTimer, 0];
    if (!isWall && time <= cause.due + Number(cause.isTimer)) timer[5] = cause.origin();
    const at = firesAt(timer);
    const wakeServes =
      old?.[2] === isWall && (old[4] < at || (old[4] === at && old[0] === time && firesAt(old) === at));
    timer[4] = wakeServes ? old[4] : at;
    treeSet(this.#scope, root, tag, timer);
    if (!wakeServes) this.#queue(isWall).push([at, time, this.#scope.key, tag]);
  }

  clear(tag: string): void {
    const root = this.#scope.tree(TREE);
    if (root) this.#remove(root, tag);
  }

  has(tag: string): boolean {
    const root = this.#scope.tree(TREE);
    return root !== undefined && treeGet(this.#scope, root, tag) !== undefined;
  }

  /** The current key's timers, by tag. */
  *list(): IterableIterator<Timer> {
    const root = this.#scope.tree(TREE);
    let entry = root && treeNearest(this.#scope, root, "", ">=");
    for (; entry; entry = treeNearest(this.#scope, root!, entry[0], ">")) {
      const [time, , isWall] = entry[1] as StoredTimer;
      yield { tag: entry[0] as string, time, domain: isWall ? "wall" : "event" };
    }
  }

  /** The current key's tag that sorts first. */
  firstTag(): string | undefined {
    const root = this.#scope.tree(TREE);
    if (!root) return undefined;
    return (root[0] === 0 ? root[1] : treeNearest(this.#scope, root, "", ">=")?.[0]) as string | undefined;
  }

  /** Precondition: `nextTime` is finite. Pass the wake to `take`. */
  popWake(domain: TimeDomain): Wake {
    return this.#queue(domain === "wall").pop();
  }

  /** Removes and returns the timer that a wake stands for, unless that was cleared or moved. Enter its key first. */
  take(domain: TimeDomain, wake: Wake): DueTimer | undefined {
    const [at, wakeTime, key, tag] = wake;
    const root = this.#scope.tree(TREE);
    const timer = root && (treeGet(this.#scope, root, tag) as StoredTimer | undefined);
    if (!root || !timer) return undefined;
    const [time, causeDue, isWall, setByTimer, queuedAt, origin] = timer;
    if (isWall !== (domain === "wall") || queuedAt !== at) return undefined;
    if (firesAt(timer) > at) {
      timer[4] = firesAt(timer);
      this.#queue(isWall).push([timer[4], time, key, tag]);
      return undefined;
    }
    if (time !== wakeTime) return undefined;
    this.#remove(root, tag);
    // A timer at T stands between the records of T - 1 and those of T, so a window's result is not behind.
    return { tag, time, domain, due: isWall ? causeDue : Math.max(time - 1, causeDue), setByTimer, origin };
  }

  flush(): void {
    this.#event.flush();
    this.#wall.flush();
  }

  #remove(root: TreeNode, tag: string): void {
    if (treeDelete(this.#scope, root, tag)) this.#scope.mayHaveEmptied();
  }

  #queue(isWall: boolean): DurableQueue<Wake> {
    return isWall ? this.#wall : this.#event;
  }
}
