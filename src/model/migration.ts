import type { KeyContext } from "./key-context.js";
import type { Timer } from "./record.js";

/**
 * One key's state, to be changed in place. `state` holds the old value until it is set. What `migrate` leaves alone
 * stays as it is, and what it rewrites keeps its expiry.
 *
 * @example
 * for (const { tag, time } of ctx.timers()) ctx.setTimer(tag, time + 60_000);
 */
export interface MigrationContext<State> extends KeyContext<State> {
  /** Where the stage stands. A timer set for this time or earlier fires as soon as the job runs. */
  readonly watermark: number;
  /** A copy of the key's timers, by tag. */
  timers(): Timer[];
}

/**
 * What earlier code left for a key.
 *
 * @example
 * migrate(ctx, old: OldState<number>) { ctx.state.set({ cents: old.value ?? 0 }); }
 */
export interface OldState<Value = unknown> {
  /** The stage's stored version. It may be several behind. */
  readonly version: number;
  /** Undefined for a key that has only maps, lists or timers. */
  readonly value: Value | undefined;
}

/** How a computation takes over what earlier code stored. */
export interface Migratable<State> {
  /** The form of the state, from 1, which is the default. Raising it runs `migrate` before the job resumes. */
  readonly version?: number;
  /**
   * Called for each key with a value, an entry or a timer. All keys are migrated, or none. For a key that is larger
   * than memory, make it a generator: at each `yield`, what it has changed may be written out.
   */
  migrate?(ctx: MigrationContext<State>, old: OldState): void;
  /** The new form of a record that was sent to this stage before the upgrade, and has not been run. */
  migrateRecord?(value: unknown, oldVersion: number): unknown;
  /** The same for a partial result of the `combiner`. A stage that has one cannot be migrated without it. */
  migratePartial?(partial: unknown, oldVersion: number): unknown;
}

/** What becomes of a stage that stored state may still have, and the pipeline has no more. */
export type Retirement =
  { readonly kind: "drop"; readonly discardsUndelivered: boolean } | { readonly kind: "rename"; readonly to: string };
