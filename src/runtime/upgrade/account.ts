import { counted } from "../../model/wording.js";
import { ENDED, NOT_STARTED } from "../../watermark/progress.js";
import type { StoredStage } from "../folder/manifest.js";
import type { DroppedStage, KeptStage } from "./fates.js";
import type { Findings, StageFindings } from "./findings.js";
import type { UpgradePlan } from "./plan.js";

/** What an upgrade does and what that means, one change to a line. Without findings, there are no figures. */
export function accountOf(plan: UpgradePlan, findings?: Findings): string[] {
  const { shards } = plan.manifest;
  return [
    ...plan.dropped.flatMap((stage) => [
      dropLine(stage, findings?.of(stage.before.name), plan),
      ...(findings?.of(stage.before.name).discarded ?? []).map((what) => `discard ${what}`),
    ]),
    ...plan.kept.flatMap((stage) => changeLines(stage, findings?.of(stage.now.name), shards)),
    ...plan.added.map((stage) => addLine(stage, findings?.of(stage.name).watermark)),
  ];
}

function dropLine({ before }: DroppedStage, found: StageFindings | undefined, plan: UpgradePlan): string {
  const head = `drop the ${before.kind} "${before.name}"`;
  const [shard] = before.place;
  if (!plan.storedShards.includes(shard!) && !plan.manifest.stages.some(({ place }) => place.includes(shard!))) {
    return `${head}: the node of shard ${shard} is no longer in the job, so what its folder has not delivered never arrives`;
  }
  if (before.kind === "source") return `${head}: its positions are deleted`;
  if (before.kind === "sink") return `${head}: its position is deleted, and any results that it retains`;
  if (!found || !plan.storedShards.includes(shard!)) return `${head}: its keys, timers and waiting records are deleted`;
  return `${head}: ${counted(found.keys, "key")} and ${counted(found.records, "waiting record")} are deleted, and no timer of theirs fires`;
}

function changeLines(stage: KeptStage, found: StageFindings | undefined, shards: readonly string[]): string[] {
  const { before, now, migration, newInputs, lostInputs } = stage;
  const lines: string[] = [];
  if (before.name !== now.name) lines.push(`rename "${before.name}" to "${now.name}", with all of its state`);
  if (migration) {
    const fate = migration.migrateRecord
      ? "also migrated"
      : "left as the old code sent them, since there is no migrateRecord";
    const waiting = found?.records ? `; ${counted(found.records, "waiting record")} ${fate}` : "";
    const keys = found && shards.includes(now.place[0]!) ? counted(found.keys, "key") : "its keys are on another node";
    const figures = found ? `: ${keys}${waiting}` : "";
    lines.push(`migrate "${now.name}" from version ${before.version} to ${now.version}${figures}`);
  }
  for (const { from: input } of lostInputs) lines.push(`disconnect "${input}" from "${now.name}"`);
  for (const { from: input } of newInputs) {
    const watermark = found?.watermark;
    const standing = `"${now.name}" stays at ${watermarkInWords(watermark)} until "${input}" has caught up`;
    const mayLag = now.kind === "computation" && watermark !== NOT_STARTED;
    lines.push(`connect "${input}" to "${now.name}"${mayLag ? `: ${standing}, and older records may be late` : ""}`);
  }
  return lines;
}

function addLine({ name, kind, settings }: StoredStage, watermark: number | undefined): string {
  const head = `add the ${kind} "${name}"`;
  if (kind === "source") return `${head}: it reads from the start`;
  if (watermark === ENDED) return `${head}: its input has ended, so it gets no records`;
  if (kind === "sink") return `${head}: it gets what is produced from now on`;
  const start = watermark === NOT_STARTED ? "" : ` at ${watermarkInWords(watermark)}`;
  const partial =
    settings.window === undefined || settings.window === "none" ? "" : ", so windows that are open now are partial";
  return `${head}: it starts empty${start} and sees no record that was read before${partial}`;
}

function watermarkInWords(watermark: number | undefined): string {
  const date = new Date(watermark ?? Number.NaN);
  return Number.isNaN(date.getTime()) ? "the present watermark" : `the watermark ${date.toISOString()}`;
}
