/** How many times in a row a worker may die without getting anything done. The last of them ends the job. */
export const MOST_DEATHS = 6;
const FIRST_DELAY_MS = 100;
/** A worker with no input gets nothing done either, so having lived this long counts as well. */
const LONG_LIFE_MS = 60_000;

/** Tells bad luck from a crash loop, in which every restart meets the same end at the same record. */
export class RestartPolicy {
  #deaths = 0;
  #mostDone: number | undefined;

  /** `done` counts the records that the worker has committed over all of its lives. */
  noteProgress(done: number, runningMs: number): void {
    if (done > (this.#mostDone ?? done) || runningMs >= LONG_LIFE_MS) this.#deaths = 0;
    this.#mostDone = Math.max(done, this.#mostDone ?? done);
  }

  /** How long to wait before the restart: not at all the first time. Undefined when it is time to give up. */
  noteDeath(): number | undefined {
    this.#deaths++;
    if (this.#deaths >= MOST_DEATHS) return undefined;
    return this.#deaths === 1 ? 0 : FIRST_DELAY_MS * 2 ** (this.#deaths - 2);
  }
}
