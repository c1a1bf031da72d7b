import type { LogClient, LogDescription } from "../client/index.js";
import { durationMs } from "../model/duration.js";
import { counted, spellMs } from "../model/wording.js";
import { usageError } from "./exit.js";
import type { ClientFlags } from "./job-client.js";
import { timeText, withLogs } from "./log-client.js";
import { logger } from "./logger.js";
import { print } from "./print.js";
import { table } from "./table.js";

type Summary = Omit<LogDescription, "shards" | "producers" | "groups">;

interface AdminFlags extends ClientFlags {
  readonly json?: boolean;
}

interface CreateFlags extends AdminFlags {
  readonly shards?: number;
  readonly retention?: string;
  readonly retentionSize?: number;
  readonly producer?: readonly string[];
}

const LOG_COLUMNS = ["LOG", "ID", "SHARDS", "RECORDS", "BYTES", "RETENTION", "WATERMARK"];
const SHARD_COLUMNS = ["SHARD", "SLOTS", "STATE", "PARENTS", "CHILDREN", "SEQUENCES"];
const PRODUCER_COLUMNS = ["PRODUCER", "NEXT", "WATERMARK", "STATE"];
const GROUP_COLUMNS = ["GROUP", "MEMBERS", "LAG", "LAG BY SHARD"];

export function createLog(name: string, flags: CreateFlags): Promise<void> {
  const { shards, retentionSize: retentionBytes, producer: producers } = flags;
  const retention = flags.retention === undefined ? undefined : durationMs(flags.retention, "--retention");
  return show(flags, (logs) => logs.create(name, { shards, retention, retentionBytes, producers }));
}

export function listLogs(flags: AdminFlags): Promise<void> {
  return withLogs(flags, async (logs) => {
    const all = await logs.list();
    await print(flags.json ? all.map(jsonLine).join("") : `${table(LOG_COLUMNS, all.map(logCells))}\n`);
  });
}

export function describeLog(name: string, flags: AdminFlags): Promise<void> {
  return show(flags, (logs) => logs.describe(name));
}

export function splitShard(name: string, shard: number, flags: AdminFlags & { readonly at?: number }): Promise<void> {
  return show(flags, (logs) => logs.split(name, shard, { atSlot: flags.at }));
}

export function mergeShards(name: string, shard: number, neighbour: number, flags: AdminFlags): Promise<void> {
  return show(flags, (logs) => logs.merge(name, shard, neighbour));
}

export function setProducers(
  name: string,
  flags: AdminFlags & Parameters<LogClient["setProducers"]>[1],
): Promise<void> {
  return show(flags, (logs) => logs.setProducers(name, flags));
}

export function deleteGroup(name: string, group: string, flags: AdminFlags): Promise<void> {
  return show(flags, async (logs) => {
    const known = (await logs.describe(name)).groups.map((other) => other.name);
    if (!known.includes(group)) {
      const others = known.map((other) => JSON.stringify(other)).join(", ") || "none";
      throw usageError(`the log has no group ${JSON.stringify(group)}; it has ${others}`);
    }
    await logs.deleteGroup(name, group);
    return logs.describe(name);
  });
}

export async function deleteLog(name: string, flags: ClientFlags): Promise<void> {
  await withLogs(flags, (logs) => logs.delete(name));
  logger.info([`Deleted the log ${JSON.stringify(name)}.`]);
}

function show(flags: AdminFlags, call: (logs: LogClient) => Promise<LogDescription>): Promise<void> {
  return withLogs(flags, async (logs) => {
    const log = await call(logs);
    const tables = [table(LOG_COLUMNS, [logCells(log)]), table(SHARD_COLUMNS, log.shards.map(shardCells))];
    if (log.producers.length > 0) tables.push(table(PRODUCER_COLUMNS, log.producers.map(producerCells)));
    if (log.groups.length > 0) tables.push(table(GROUP_COLUMNS, log.groups.map(groupCells)));
    await print(flags.json ? jsonLine(log) : `${tables.join("\n\n")}\n`);
  });
}

function jsonLine(log: Summary): string {
  const withTimes = (name: string, value: unknown): unknown =>
    name === "watermark" || name === "createTime" ? timeText(value as number) : value;
  return `${JSON.stringify(log, withTimes)}\n`;
}

function logCells({
  name,
  id,
  openShards,
  records,
  sizeBytes,
  retentionMs,
  retentionBytes,
  watermark,
}: Summary): string[] {
  const retention = `${spellMs(retentionMs)}${retentionBytes ? ` or ${counted(retentionBytes, "byte")}` : ""}`;
  return [name, id, String(openShards), counted(records), counted(sizeBytes), retention, timeText(watermark) ?? "-"];
}

function shardCells(shard: LogDescription["shards"][number]): string[] {
  const { id, firstSlot, endSlot, parents, children, oldestSequence, nextSequence } = shard;
  const retained = oldestSequence < nextSequence ? `${oldestSequence}-${nextSequence - 1}` : "-";
  const lineage = [parents, children].map((ids) => ids.join(",") || "-");
  return [String(id), `${firstSlot}-${endSlot - 1}`, children.length > 0 ? "closed" : "open", ...lineage, retained];
}

function groupCells({ name, members, lag, shards }: LogDescription["groups"][number]): string[] {
  return [name, String(members.length), counted(lag), shards.map((shard) => `${shard.id}:${shard.lag}`).join(" ")];
}

function producerCells(producer: LogDescription["producers"][number]): string[] {
  const { name, nextSequence, watermark, declared, holdsWatermark, ended } = producer;
  const state = [declared && "declared", holdsWatermark && "holds the watermark", ended && "ended"].filter(Boolean);
  return [name, String(nextSequence), timeText(watermark) ?? "-", state.join(", ")];
}
