import type { Clock } from "../../engine/clock.js";
import type { Blobs, CommitLog } from "../commits/commit-log.js";
import { type Copy, type Disk, LostCommits, type Original } from "../commits/copy.js";
import { persistUntil } from "../outage.js";
import type { Registry } from "./registry.js";
import type { Tenant } from "./tenant.js";

/** A worker's whole view of the world, which its seats share. */
export interface Premises<Definition> {
  readonly worker: string;
  readonly registry: Registry<Definition>;
  readonly log: CommitLog;
  readonly blobs: Blobs;
  readonly disk: Disk;
  readonly clock: Clock;
  readonly tenant: Tenant<Definition>;
  readonly snapshotEveryBytes: number;
  /** Something has changed that other workers are waiting to hear. */
  hurry(): void;
  /** The worker cannot go on. */
  fail(error: unknown): void;
  warn(message: string): void;
}

/** The logs and snapshots, with requests that wait out an outage until the signal aborts. */
export function originalUntil<Definition>(signal: AbortSignal, { log, blobs, clock }: Premises<Definition>): Original {
  return { log, blobs, persist: persistUntil(signal, clock) };
}

/**
 * Brings a copy to the end of its log. False if the shard is no more. If the database has lost commits, the job is
 * paused before anything else, or a worker with no copy would take the shard and go on from the shorter history.
 */
export async function catchUpOrPause(copy: Copy, original: Original, registry: Registry): Promise<boolean> {
  try {
    return await copy.catchUp(original);
  } catch (error) {
    if (!(error instanceof LostCommits)) throw error;
    await original.persist(() => registry.pause());
    throw new LostCommits(error.code, `${error.message}. The job is paused until "millrace cluster resume"`);
  }
}
