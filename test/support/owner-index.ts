import { SLOT_COUNT, slotOf } from "../../src/state/slots.js";

/** Which of a new job's equal shards owns a key. */
export function ownerIndex(key: string, shardCount: number): number {
  return Math.floor((slotOf(key) * shardCount) / SLOT_COUNT);
}
