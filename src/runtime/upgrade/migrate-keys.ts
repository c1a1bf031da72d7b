import { HandlerContext } from "../../engine/context.js";
import { isExpiryTag } from "../../engine/expiry.js";
import { handlerError, refusePromise } from "../../engine/handler-error.js";
import { stageHead } from "../../engine/head.js";
import { StageOutputs } from "../../engine/stage-outputs.js";
import type { MigrationContext } from "../../model/migration.js";
import type { TimeDomain } from "../../model/record.js";
import { KeyScope } from "../../state/key-scope.js";
import { type TimerCause, Timers } from "../../timers/timers.js";
import { NOT_STARTED } from "../../watermark/progress.js";
import { keysOf } from "../stopped/stage-contents.js";
import type { StoppedShard } from "../stopped/stopped-shard.js";
import type { KeptStage } from "./fates.js";

export interface MigrationSetting {
  /** The wall clock. */
  readonly now: number;
  /** Makes a migration throw the signal's reason. */
  readonly signal?: AbortSignal;
}

/** Runs a stage's `migrate` for each of its keys on one shard, and returns how many there were. */
export async function migrateKeys(shard: StoppedShard, stage: KeptStage, setting: MigrationSetting): Promise<number> {
  const migration = new KeyMigration(shard, stage, setting);
  let count = 0;
  for await (const keys of keysOf(shard, stage.now)) {
    for (const key of keys) {
      for (const _pause of migration.run(key)) if (shard.isFull) await migration.commit();
    }
    count += keys.length;
  }
  await migration.commit();
  return count;
}

class KeyMigration {
  readonly #shard: StoppedShard;
  readonly #stage: KeptStage;
  readonly #signal: AbortSignal | undefined;
  readonly #scope: KeyScope;
  readonly #timers: Timers;
  readonly #ctx: MigrationContext<unknown>;

  constructor(shard: StoppedShard, stage: KeptStage, { now, signal }: MigrationSetting) {
    const { name } = stage.now;
    const head = stageHead(shard.head, name);
    const watermark = Math.max(head.clock, head.output.watermark);
    const scope = new KeyScope(shard.cache, name);
    const timers = new MigrationTimers(shard, name, scope, watermark);
    const handlers = new HandlerContext(scope, timers, new StageOutputs(head), stage.migration!);
    handlers.now = now;
    // What a new lifetime counts from.
    handlers.cause.stamp.due = watermark === NOT_STARTED ? head.output.highest : watermark;
    this.#signal = signal;
    this.#shard = shard;
    this.#stage = stage;
    this.#scope = scope;
    this.#timers = timers;
    this.#ctx = {
      get key(): string {
        return scope.key;
      },
      watermark,
      now,
      state: handlers.state,
      map: handlers.map.bind(handlers),
      list: handlers.list.bind(handlers),
      timers: () => [...timers.list()].filter(({ tag }) => !isExpiryTag(tag)),
      setTimer: handlers.setTimer.bind(handlers),
      clearTimer: handlers.clearTimer.bind(handlers),
    };
  }

  /** Yields wherever a commit may be made: when `migrate` yields, and at its end. */
  *run(key: string): Iterable<void> {
    const { migration, before } = this.#stage;
    const steps = this.#inScope(key, () =>
      stepsOf(migration!.migrate!(this.#ctx, { version: before.version!, value: this.#scope.getValue() })),
    );
    while (steps && !this.#inScope(key, () => steps.next().done)) yield;
    yield;
  }

  commit(): Promise<void> {
    this.#signal?.throwIfAborted();
    this.#timers.flush();
    return this.#shard.commit();
  }

  #inScope<T>(key: string, work: () => T): T {
    try {
      this.#scope.enter(key);
      const result = work();
      this.#scope.leave();
      return result;
    } catch (error) {
      const { before, now } = this.#stage;
      throw handlerError(`migrate of ${JSON.stringify(now.name)}`, key, `state of version ${before.version}`, error);
    }
  }
}

/** A `migrate` that returns the new state would otherwise leave the old one in place, under the new version. */
function stepsOf(result: unknown): Iterator<unknown> | undefined {
  refusePromise(result);
  if (result === undefined || typeof result === "boolean") return undefined;
  if (Object.prototype.toString.call(result) === "[object Generator]") return result as Iterator<unknown>;
  throw new TypeError("it returned a value, which would be ignored; store the new state with ctx.state.set");
}

/**
 * A migration changes the form of state, not its age, so an expiry that is set stands. One that outlives its entry
 * finds nothing to delete. Timers are set as if by a record at the stage's watermark, so nothing is due before that.
 */
class MigrationTimers extends Timers {
  readonly #cause: TimerCause;

  constructor({ cache }: StoppedShard, stage: string, scope: KeyScope, watermark: number) {
    super(cache, stage, scope);
    this.#cause = { due: watermark, isTimer: false, origin: () => [`\uffff${stage}`, 0, ""] };
  }

  override set(tag: string, time: number, domain: TimeDomain): void {
    if (!isExpiryTag(tag) || !this.has(tag)) super.set(tag, time, domain, this.#cause);
  }

  override clear(tag: string): void {
    if (!isExpiryTag(tag)) super.clear(tag);
  }
}
