import { jsonText } from "../formats/output/json-text.js";
import { oneLine } from "../model/one-line.js";
import { MAIN_OUTPUT } from "../model/topology.js";
import { counted } from "../model/wording.js";
import type { JobSummary, ShardSummary, StageSummary } from "../rpc/status/protocol.js";
import { table } from "./table.js";

const SHARD_COLUMNS = ["SHARD", "ADDRESS", "STATE", "EPOCH", "COMMIT", "BACKLOG", ""];
const STAGE_COLUMNS = ["STAGE", "KIND", "IN", "OUT", "WATERMARK", ""];
const RATE_COLUMN = STAGE_COLUMNS.indexOf("IN") + 1;

/** An infinite watermark is the string `"Infinity"` or `"-Infinity"`, as in protobuf's JSON. */
export function statusJson(summary: JobSummary): string {
  return jsonText(summary);
}

/** `rates` adds a column of records a second, by stage. */
export function statusTables({ job, shards, stages }: JobSummary, rates?: ReadonlyMap<string, number>): string {
  const withRate = (cells: string[], rate: string): string[] => (rates ? cells.toSpliced(RATE_COLUMN, 0, rate) : cells);
  const upCount = shards.filter((shard) => shard.up).length;
  return [
    `${oneLine(job)}: ${upCount} of ${counted(shards.length, "shard")} up`,
    table(SHARD_COLUMNS, shards.map(shardRow)),
    table(
      withRate(STAGE_COLUMNS, "IN/S"),
      stages.map((stage) => withRate(stageRow(stage), rateText(rates?.get(stage.name)))),
    ),
  ].join("\n\n");
}

function shardRow(shard: ShardSummary): string[] {
  const place = [shard.name, shard.address || "-"];
  if (!shard.up) return [...place, "down", "-", "-", "-", shard.problem];
  return [...place, "up", counted(shard.epoch), counted(shard.commit), `${counted(shard.backlogBytes)} B`, ""];
}

function stageRow({ name, kind, received, produced, watermark, idle, partial }: StageSummary): string[] {
  const notes = Object.entries(produced)
    .filter(([output, count]) => output !== MAIN_OUTPUT && count > 0)
    .map(([output, count]) => `${counted(count)} to ${output}`);
  if (idle) notes.push("idle");
  if (partial) notes.push("not all shards counted");
  const output = kind === "sink" ? ["-", "-"] : [counted(produced[MAIN_OUTPUT] ?? 0), watermarkText(watermark)];
  return [name, kind, counted(received), ...output, notes.join(", ")];
}

function rateText(perSecond: number | undefined): string {
  return perSecond === undefined ? "-" : counted(Math.round(perSecond));
}

export function watermarkText(watermark: number): string {
  const date = new Date(watermark);
  if (!Number.isNaN(date.getTime())) return date.toISOString();
  return watermark > 0 ? "ended" : "none yet";
}
