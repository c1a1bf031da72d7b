import { READER_WATERMARK, upgradeTable } from "../../engine/edges.js";
import { stageHead } from "../../engine/head.js";
import { RESTORATION_KEY } from "../../state/row-keys.js";
import type { Store } from "../../state/store.js";
import { ENDED, NOT_STARTED } from "../../watermark/progress.js";
import type { StoredStage } from "../folder/manifest.js";
import { edgesInto, type StoppedShards } from "../stopped/stage-contents.js";
import { StoppedShard } from "../stopped/stopped-shard.js";
import { Findings } from "./findings.js";
import { type MigrationSetting, migrateKeys } from "./migrate-keys.js";
import { migrateRecords } from "./migrate-records.js";
import { moveState } from "./move-state.js";
import type { UpgradePlan } from "./plan.js";
import { type Objection, UpgradeRefusal } from "./refusal.js";
import { objectionsToLoss } from "./undelivered.js";

export interface UpgradeSetting extends MigrationSetting {
  readonly cacheBytes?: number;
}

/**
 * Rewrites the stores of one folder for a new pipeline. They are clones of the shards that it had, and empty ones for
 * those that it gains. If this throws, they are in no state to be used.
 */
export async function applyUpgrade(
  plan: UpgradePlan,
  stores: ReadonlyMap<string, Store>,
  setting: UpgradeSetting,
): Promise<Findings> {
  const shards = new Map<string, StoppedShard>();
  for (const [name, store] of stores) shards.set(name, await StoppedShard.open(name, store, setting.cacheBytes));
  const findings = new Findings();
  const objections = [...objectionsToLoss(plan, shards, findings), ...objectionsToReopening(plan, shards)];
  if (objections.length > 0) throw new UpgradeRefusal(plan.where, objections);

  // A shard that is added shares the history of the others.
  const restoration = Array.from(stores.values(), (store) => store.get(RESTORATION_KEY)).find(Boolean);
  for (const shard of shards.values()) {
    if (restoration) shard.change(RESTORATION_KEY, restoration);
    await moveState(shard, plan, findings);
  }
  for (const stage of plan.kept) {
    if (!stage.migration) continue;
    const found = findings.of(stage.now.name);
    for (const shard of shardsOf(stage.now, shards)) found.keys += await migrateKeys(shard, stage, setting);
    found.records = await migrateRecords(shards, stage, plan.manifest);
  }
  noteWatermarks(plan, shards, findings);
  for (const shard of shards.values()) await shard.commit();
  return findings;
}

function shardsOf({ place }: StoredStage, shards: StoppedShards): StoppedShard[] {
  return place.flatMap((name) => shards.get(name) ?? []);
}

/** The furthest that a stage's input has come on any shard. Undefined when it runs on another node. */
function inputWatermark(stage: StoredStage, shards: StoppedShards): number | undefined {
  const heads = shardsOf(stage, shards).map(({ head }) => stageHead(head, stage.name));
  return heads.length > 0
    ? Math.max(
        ...heads.map(({ input, clock, output, floors }) =>
          Math.max(input, clock, output.watermark, ...floors.map((floor) => floor.input)),
        ),
      )
    : undefined;
}

function objectionsToReopening({ kept }: UpgradePlan, shards: StoppedShards): Objection[] {
  return kept
    .filter(({ before, newInputs }) => newInputs.length > 0 && inputWatermark(before, shards) === ENDED)
    .map(({ before, now, newInputs }) => ({
      problem: `the input of "${now.name}" has ended, so all that "${newInputs[0]!.from}" gives it would be late`,
      wayOut: `Give the stage a new name, and delete the old one's state with app.drop(${JSON.stringify(before.name)})`,
    }));
}

/** Tells feeders how far their readers are (see `hasCaughtUp`), and finds where new stages start. */
function noteWatermarks({ kept, added, manifest }: UpgradePlan, shards: StoppedShards, findings: Findings): void {
  const feedersOf = (stage: StoredStage): StoredStage[] => edgesInto(stage, manifest.stages).map(({ from }) => from);
  for (const { now, isRewired } of kept) {
    if (!isRewired || now.kind !== "computation") continue;
    const watermark = inputWatermark(now, shards);
    findings.of(now.name).watermark = watermark;
    for (const { cache } of feedersOf(now).flatMap((feeder) => shardsOf(feeder, shards))) {
      cache.table(upgradeTable(now.name)).set(READER_WATERMARK, watermark ?? ENDED);
    }
  }
  // Not a number where a feeder runs on another node.
  const startOf = (stage: StoredStage): number => {
    if (added.some(({ name }) => name === stage.name)) {
      return stage.kind === "source" ? NOT_STARTED : Math.min(...feedersOf(stage).map(startOf));
    }
    const outputs = shardsOf(stage, shards).map(({ head }) => stageHead(head, stage.name).output.watermark);
    return outputs.length > 0 ? Math.min(...outputs) : Number.NaN;
  };
  for (const stage of added) {
    const watermark = startOf(stage);
    if (!Number.isNaN(watermark)) findings.of(stage.name).watermark = watermark;
  }
}
