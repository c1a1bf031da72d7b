import { setTimeout as sleep } from "node:timers/promises";
import { MillraceError } from "../../model/errors.js";
import { lockedState } from "../../state/level/failures.js";
import { isHeldElsewhere } from "../../state/level/folder-lock.js";
import { openLevelStore } from "../../state/level/level-store.js";

/** The workers of a run that was killed hold their stores for a moment longer than it held the state folder. */
const LOCK_WAIT_MS = 5000;
const LOCK_RETRY_MS = 20;

export type ShardStore = Awaited<ReturnType<typeof openLevelStore>>;

export async function openWhenFree(folder: string): Promise<ShardStore> {
  const deadline = performance.now() + LOCK_WAIT_MS;
  for (;;) {
    try {
      return await openLevelStore(folder);
    } catch (error) {
      if (!MillraceError.is(error) || error.code !== "STOP_OTHER_RUN" || performance.now() > deadline) throw error;
    }
    await sleep(LOCK_RETRY_MS);
  }
}

/** Precondition: this process does not have the store open. */
export async function awaitRelease(store: string): Promise<void> {
  const deadline = performance.now() + LOCK_WAIT_MS;
  while (await isHeldElsewhere(store)) {
    if (performance.now() > deadline) throw lockedState(store);
    await sleep(LOCK_RETRY_MS);
  }
}
