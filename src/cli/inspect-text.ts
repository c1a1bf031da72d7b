import { jsonText } from "../formats/output/json-text.js";
import { MAX_TIME, type TimeDomain } from "../model/record.js";
import { MAIN_OUTPUT } from "../model/topology.js";
import { counted } from "../model/wording.js";
import type { Manifest } from "../runtime/folder/manifest.js";
import type { KeyContents, StoredExpiry } from "../runtime/stopped/key-contents.js";
import type { StoredStageSummary } from "../runtime/stopped/stage-summary.js";
import { watermarkText } from "./status-tables.js";
import { table } from "./table.js";

const STAGE_COLUMNS = ["STAGE", "KIND", "VERSION", "IN", "OUT", "KEYS", "TIMERS", "WAITING", "WATERMARK", ""];

export function jobText({ pipeline, shards }: Manifest, stages: readonly StoredStageSummary[]): string {
  return `${pipeline}: stopped, on ${shards.join(", ")}\n\n${table(STAGE_COLUMNS, stages.map(stageRow))}\n`;
}

function stageRow(stage: StoredStageSummary): string[] {
  const { name, kind, version, received, produced, keys, timers, waiting, watermark, unwrittenBytes } = stage;
  const out = kind === "sink" ? undefined : (produced[MAIN_OUTPUT] ?? 0);
  const counts = [version, received, out, keys, timers, waiting].map((n) => (n === undefined ? "-" : counted(n)));
  const note = unwrittenBytes ? `${counted(unwrittenBytes)} B may be unwritten` : "";
  return [name, kind, ...counts, watermark === undefined ? "-" : watermarkText(watermark), note];
}

export function stageText(stage: StoredStageSummary): string {
  const { settings, keyVersion, shards = [], partitions = [], nextEventTimer, nextWallTimer } = stage;
  const facts = [
    ...Object.entries(settings).map(([setting, value]) => `${setting}: ${value}`),
    ...(keyVersion === undefined ? [] : [`key version: ${keyVersion}`]),
    ...(nextEventTimer === undefined ? [] : [`next timer: ${timeText(nextEventTimer, "event")}`]),
    ...(nextWallTimer === undefined ? [] : [`next timer: ${timeText(nextWallTimer, "wall")}`]),
    ...shards.map(
      ({ name, watermark, idle }) => `shard ${name}: watermark ${watermarkText(watermark)}${idle ? ", idle" : ""}`,
    ),
    ...partitions.map(
      ({ name, read, watermark }) =>
        `partition ${JSON.stringify(name)}: ${counted(read)} read, watermark ${watermarkText(watermark)}`,
    ),
  ];
  return `${[table(STAGE_COLUMNS, [stageRow(stage)]), "", ...facts].join("\n")}\n\n`;
}

/** In pieces, since a key may be larger than memory. */
export function* keyText(contents: KeyContents): Iterable<string> {
  const { key, value } = contents;
  yield `key ${JSON.stringify(key)}\n`;
  if (value !== undefined) yield `  value ${jsonText(value)}\n`;
  for (const { name, size, items } of contents.maps()) {
    yield `  map ${JSON.stringify(name)} of ${counted(size)}\n`;
    for (const [entry, held] of items) yield `    ${jsonText(entry)}: ${jsonText(held)}\n`;
  }
  for (const { name, size, items } of contents.lists()) {
    yield `  list ${JSON.stringify(name)} of ${counted(size)}\n`;
    for (const item of items) yield `    ${jsonText(item)}\n`;
  }
  for (const { tag, time, domain } of contents.timers())
    yield `  timer ${JSON.stringify(tag)} at ${timeText(time, domain)}\n`;
  for (const expiry of contents.expiries())
    yield `  ${expiring(expiry)} expires at ${timeText(expiry.time, expiry.domain)}\n`;
}

function expiring({ map, list, entry }: StoredExpiry): string {
  if (map !== undefined) return `entry ${jsonText(entry)} of map ${JSON.stringify(map)}`;
  return list === undefined ? "the value" : `an item of list ${JSON.stringify(list)}`;
}

function timeText(time: number, domain: TimeDomain): string {
  if (time === MAX_TIME && domain === "event") return "the end of the input";
  return `${new Date(time).toISOString()} (${domain} time)`;
}
