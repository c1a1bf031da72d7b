import { FIRST_NAME, upgradeTable } from "../../engine/edges.js";
import { outboxKey } from "../../state/row-keys.js";
import { renamedRow, rowsOfStage } from "../../state/row-scan.js";
import { readRequired } from "../../state/store.js";
import type { StoredStage } from "../folder/manifest.js";
import { channelsOf, countKeys, countWaiting, edgesInto, storedBatches } from "../stopped/stage-contents.js";
import type { StoppedShard } from "../stopped/stopped-shard.js";
import type { Findings, StageFindings } from "./findings.js";
import type { UpgradePlan } from "./plan.js";

/** Deletes what one shard holds for the stages and channels that go, and moves what it holds for renamed ones. */
export async function moveState(shard: StoppedShard, plan: UpgradePlan, findings: Findings): Promise<void> {
  const renamed = plan.kept.filter(({ before, now }) => before.name !== now.name);
  for (const { before } of plan.dropped) await dropStage(shard, before, findings.of(before.name));
  for (const { before, now } of renamed) await renameStage(shard, before, now.name);
  await moveChannels(shard, plan);
  await shard.forgetCells();
  for (const { before, now } of renamed) {
    if (now.kind !== "source" || !now.place.includes(shard.name)) continue;
    const notes = shard.cache.table(upgradeTable(now.name));
    notes.set(FIRST_NAME, notes.get(FIRST_NAME) ?? before.name);
  }
}

/** Deletes a stage's cells and counts. Its outboxes are left to `moveChannels`. */
async function dropStage(shard: StoppedShard, stage: StoredStage, found: StageFindings): Promise<void> {
  found.keys += await countKeys(shard, stage);
  found.records += await countWaiting(shard, stage.name);
  for await (const rows of rowsOfStage(shard.store, stage.name)) {
    for (const row of rows) shard.change(row, undefined);
    await shard.commitIfFull();
  }
  shard.head = { ...shard.head, stages: shard.head.stages.filter(({ name }) => name !== stage.name) };
}

/** Precondition: nothing is stored under the new name. Outboxes are left to `moveChannels`. */
async function renameStage(shard: StoppedShard, { name: from }: StoredStage, to: string): Promise<void> {
  for await (const rows of rowsOfStage(shard.store, from)) {
    for (const row of rows) {
      shard.change(renamedRow(row, from, to), readRequired(shard.store, row, `a row of ${from}`));
      shard.change(row, undefined);
      if (shard.isFull) await shard.commit();
    }
  }
  const stages = shard.head.stages.map((stage) => (stage.name === from ? { ...stage, name: to } : stage));
  shard.head = { ...shard.head, stages };
}

/** Gives the outboxes and inboxes that go on their present names, and deletes the rest. */
async function moveChannels(shard: StoppedShard, plan: UpgradePlan): Promise<void> {
  const namesNow = presentNames(plan);
  const { outboxes, inboxes } = shard.head;
  for (const { name } of outboxes) {
    const nameNow = namesNow.get(name);
    if (nameNow === name) continue;
    for (const [number, batch] of storedBatches(shard, name)) {
      if (nameNow !== undefined) shard.change(outboxKey(nameNow, number), batch);
      shard.change(outboxKey(name, number), undefined);
      await shard.commitIfFull();
    }
  }
  shard.head = {
    ...shard.head,
    outboxes: outboxes
      .filter(({ name }) => namesNow.has(name))
      .map((box) => ({ ...box, name: namesNow.get(box.name)! })),
    inboxes: inboxes
      .filter(({ channel }) => namesNow.has(channel))
      .map((box) => ({ ...box, channel: namesNow.get(box.channel)! })),
  };
}

/** By their stored names, the channels and sinks that go on. */
function presentNames({ kept, before: stages }: UpgradePlan): Map<string, string> {
  const names = new Map<string, string>();
  for (const { before, now, lostInputs } of kept) {
    if (now.kind === "sink") names.set(before.name, now.name);
    for (const edge of edgesInto(
      before,
      stages,
      before.inputs.filter((input) => !lostInputs.includes(input)),
    )) {
      const from = kept.find((feeder) => feeder.before === edge.from)!.now;
      const channelsNow = channelsOf({ ...edge, from, to: now });
      for (const [index, { name }] of channelsOf(edge).entries()) names.set(name, channelsNow[index]!.name);
    }
  }
  return names;
}
