import type { Clock } from "../../engine/clock.js";
import type { View } from "./registry.js";

/**
 * While the database is away every lease runs out, and the first worker back would find all others dead. So those that
 * were live before an outage count as live for a while after it. The next outage does not prolong that, or a flaky
 * connection would keep a dead worker's shards down for ever.
 */
export class Grace {
  readonly #clock: Clock;
  readonly #durationMs: number;
  /** By the database's own word, in the last view. */
  #live: readonly string[] = [];
  #spared: readonly string[] = [];
  #cancelEnd = (): void => {};

  constructor(clock: Clock, durationMs: number) {
    this.#clock = clock;
    this.#durationMs = durationMs;
  }

  /** Comes before the first view after an outage. */
  begin(): void {
    this.end();
    this.#spared = this.#live;
    this.#cancelEnd = this.#clock.after(this.#durationMs, () => this.end());
  }

  end(): void {
    this.#cancelEnd();
    this.#spared = [];
  }

  /** Must be given every view. */
  applyTo<Definition>(view: View<Definition>): View<Definition> {
    this.#live = view.workers.filter(({ isLive }) => isLive).map(({ id }) => id);
    const workers = view.workers.map((worker) =>
      this.#spared.includes(worker.id) ? { ...worker, isLive: true } : worker,
    );
    return { ...view, workers };
  }
}
