import { floorsAbove } from "../engine/floors.js";
import { type Floor, type StageHead, stageHead } from "../engine/head.js";
import type { StoredPartition } from "../engine/partitions.js";
import { holdsSlot, overlaps } from "../engine/sharding.js";
import { sumByName, sumOf } from "../model/sums.js";
import { ENDED, mergeProgress, NOT_STARTED, progressFrom } from "../watermark/progress.js";
import type { Child } from "./child.js";
import type { HaltedParent } from "./halted-parent.js";

/** A computation goes on from the slowest of its parents, and the keys of the others get floors. */
export function computationHead(child: Child, stage: string, parents: readonly HaltedParent[]): StageHead {
  const heads = parents.map(({ head }) => stageHead(head, stage));
  const [input, clock] = [lowest(heads, (head) => head.input), lowest(heads, (head) => head.clock)];
  const floors = heads.flatMap((head, index): Floor[] => {
    const { firstSlot, endSlot } = parents[index]!.range;
    return [{ firstSlot, endSlot, input: head.input, clock: head.clock }, ...head.floors];
  });
  const output = {
    ...progressFrom(),
    watermark: lowest(heads, (head) => head.output.watermark),
    highest: highest(heads, (head) => head.output.highest),
  };
  return {
    ...sharedOut(child, stage, parents),
    input,
    clock,
    output,
    floors: floorsAbove(floors, input, clock).filter((floor) => overlaps(floor, child)),
    tableChanges: stageHead(donorOf(stage, parents).head, stage).tableChanges,
  };
}

/**
 * The parent whose broadcast tables a child goes on with: the one that has applied the fewest changes in order. None
 * of those is ahead of a record that any parent has yet to run, and the rest are still in line for that parent.
 */
export function donorOf(stage: string, parents: readonly HaltedParent[]): HaltedParent {
  return parents.reduce((donor, parent) => {
    const [one, other] = [stageHead(parent.head, stage), stageHead(donor.head, stage)];
    const isBehind =
      one.tableChanges === other.tableChanges ? one.input < other.input : one.tableChanges < other.tableChanges;
    return isBehind ? parent : donor;
  });
}

/**
 * Gives a child its partitions of a source, and the watermark that they would have given one reader. `tables` are
 * its parents' cells of `STAGE/partitions`.
 */
export function inheritSource(
  child: Child,
  stage: string,
  parents: readonly HaltedParent[],
  tables: readonly ReadonlyMap<string, unknown>[],
): StageHead {
  const outputs = parents.map(({ head }) => stageHead(head, stage).output);
  const output = progressFrom();
  mergeProgress(output, outputs);
  const partitions = new Map<string, StoredPartition>();
  for (const [index, cells] of tables.entries()) {
    // No record of the parent's could have been due earlier than this, and none may be now.
    const sent = outputs[index]!.watermark === ENDED ? NOT_STARTED : outputs[index]!.watermark;
    for (const [name, position, count, watermark, emptySince, slot] of cells.values() as Iterable<StoredPartition>) {
      if (!holdsSlot(child, slot) || partitions.get(name)?.[1] !== undefined) continue;
      partitions.set(name, [name, position, count, Math.max(watermark, sent), emptySince, slot]);
    }
  }
  for (const [id, partition] of [...partitions.values()].entries()) {
    child.setCell(`${stage}/partitions`, String(id), partition);
  }
  // A reader that has read something runs on with the wall clock when it is idle. One with no partition must not.
  if (partitions.size === 0 && child.firstSlot > 0) output.highest = NOT_STARTED;
  return { ...sharedOut(child, stage, parents), output: { ...output, sole: false } };
}

/** What every kind of stage inherits. A parent's counts go to the child with its first slot, so totals stay right. */
export function sharedOut(child: Child, stage: string, parents: readonly HaltedParent[]): StageHead {
  const heads = parents.map(({ head }) => stageHead(head, stage));
  const counted = heads.filter((_, index) => holdsSlot(child, parents[index]!.range.firstSlot));

  return {
    ...stageHead({ stages: [] }, stage),
    received: sumOf(counted, (head) => head.received),
    produced: sumByName(counted.map((head) => head.produced)),
    droppedTimers: sumOf(counted, (head) => head.droppedTimers),
    serialBase: highest(heads, (head) => head.serialBase + head.received + sumOf(Object.values(head.produced), Number)),
    announced: highest(heads, (head) => Math.max(head.announced, parents.length > 1 ? lastSent(head) : NOT_STARTED)),
  };
}

/** The end of a shard that had read nothing has taken no reader further. */
function lastSent({ output }: StageHead): number {
  return output.watermark === ENDED && output.highest === NOT_STARTED ? NOT_STARTED : output.watermark;
}

function lowest(heads: readonly StageHead[], of: (head: StageHead) => number): number {
  return Math.min(...heads.map(of));
}

function highest(heads: readonly StageHead[], of: (head: StageHead) => number): number {
  return Math.max(...heads.map(of));
}
