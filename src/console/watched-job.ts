import type { JobProbe, KeyDetails, Vitals } from "../vitals/vitals.js";

/** Just under a second, so that one who asks every second always gets a new reading. */
const FRESH_MS = 900;

/** The job as the console's routes see it. However many ask, it is read about once a second. */
export class WatchedJob {
  /** The whole job. Rejects while it is starting. */
  readonly vitals = shared(() => this.#attached().vitals());
  /** The shards and workers of this run alone. It waits for no peer and no database. */
  readonly ownVitals = shared(() => this.#attached().ownVitals());
  #probe: JobProbe | undefined;

  get isAttached(): boolean {
    return this.#probe !== undefined;
  }

  attach(probe: JobProbe): void {
    this.#probe = probe;
  }

  async key(stage: string, key: string): Promise<KeyDetails> {
    return this.#attached().key(stage, key);
  }

  #attached(): JobProbe {
    if (!this.#probe) throw new Error("the job is starting");
    return this.#probe;
  }
}

function shared(read: () => Promise<Vitals>): () => Promise<Vitals> {
  let latest: Promise<Vitals> | undefined;
  let staleAtMs = 0;
  return async () => {
    if (latest && performance.now() < staleAtMs) return latest;
    const startedMs = performance.now();
    latest = read();
    staleAtMs = Number.POSITIVE_INFINITY;
    return latest.finally(() => {
      staleAtMs = startedMs + FRESH_MS;
    });
  };
}
