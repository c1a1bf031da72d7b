import { SLOT_COUNT, slotOf } from "../../state/slots.js";
import { equalRange } from "../sharding.js";

// A tuple reaches its task as any record reaches its shard: by its key, which is `TASK.INPUT.SALT`. The salt is the
// first that hashes to the task's slot, so tasks spread evenly over any number of shards. The keys are stored.

export const MAX_TASKS = SLOT_COUNT / 4;

export interface TaskAddress {
  readonly task: number;
  /** The index of the bolt's input. */
  readonly input: number;
}

/** Takes about half a millisecond, so keep what it returns. */
export function taskKey({ task, input }: TaskAddress, taskCount: number): string {
  const slot = slotOfTask(task, taskCount);
  const prefix = `${task}.${input}.`;
  for (let salt = 0; ; salt++) {
    const key = prefix + salt.toString(36);
    if (slotOf(key) === slot) return key;
  }
}

export function slotOfTask(task: number, taskCount: number): number {
  return equalRange(task, taskCount).firstSlot;
}

export function addressOf(key: string): TaskAddress {
  const [task, input] = key.split(".");
  return { task: Number(task), input: Number(input) };
}
