import type { millrace } from "../../generated/log.js";
import { MillraceError } from "../../model/errors.js";
import { watermarkFromWire } from "../../rpc/log/protocol.js";
import type { Method } from "../../rpc/method.js";
import { type Route, retrying } from "../retry.js";
import type { LogDescription, LogGroup, LogName } from "./types.js";

const ATTEMPT_TIMEOUT_MS = 30_000;
const MAX_UINT32 = 2 ** 32 - 1;

/** Makes a unary call, and again for as long as the server is out of reach. */
export function callLog<Request, Response>(
  route: Route,
  method: Method<Request, unknown, never, Response>,
  request: NoInfer<Request>,
): Promise<Response> {
  return retrying(route, (address) => route.connections.call(address, method, request, ATTEMPT_TIMEOUT_MS));
}

export function addressOf(log: LogName): { readonly log: string; readonly logId: string } {
  return typeof log === "string" ? { log, logId: "" } : { log: log.name, logId: log.id };
}

/** Checked here, since encoding would turn any other number into a valid one, and 0 into the default. */
export function countIn<Given extends number | undefined>(value: Given, setting: string, most = MAX_UINT32): Given {
  if (value === undefined || (Number.isInteger(value) && value >= 1 && value <= most)) return value;
  throw new MillraceError("FIX_USAGE", `${setting}: ${value} is not a whole number from 1 to ${most}`);
}

export function summaryIn(info: millrace.v1.LogInfo): Omit<LogDescription, "shards" | "producers" | "groups"> {
  return {
    name: info.name,
    id: info.id,
    createTime: Number(info.createTimeMs),
    retentionMs: Number(info.retentionMs),
    retentionBytes: Number(info.retentionBytes) || undefined,
    records: Number(info.records),
    sizeBytes: Number(info.sizeBytes),
    watermark: watermarkFromWire(info.watermarkMs),
    openShards: info.openShards,
  };
}

export function descriptionIn(response: { readonly log?: millrace.v1.ILogInfo | null }): LogDescription {
  const info = response.log as millrace.v1.LogInfo;
  const shards = (info.shards as millrace.v1.LogShard[]).map((shard) => {
    const { id, firstSlot, endSlot, parents, children } = shard;
    const sequences = { oldestSequence: Number(shard.oldestSequence), nextSequence: Number(shard.nextSequence) };
    return { id, firstSlot, endSlot, parents, children, ...sequences };
  });
  const producers = (info.producers as millrace.v1.LogProducer[]).map((producer) => {
    const { name, declared, holdsWatermark, ended } = producer;
    const standing = {
      nextSequence: Number(producer.nextSequence),
      watermark: watermarkFromWire(producer.watermarkMs),
    };
    return { name, ...standing, declared, holdsWatermark, ended };
  });
  return { ...summaryIn(info), shards, producers, groups: (info.groups as millrace.v1.LogGroup[]).map(groupIn) };
}

function groupIn(group: millrace.v1.LogGroup): LogGroup {
  const shards = (group.shards as millrace.v1.LogGroupShard[]).map(({ id, checkpoint, lag, member }) => {
    return { id, checkpoint: Number(checkpoint), lag: Number(lag), member: member || undefined };
  });
  return { name: group.name, lag: shards.reduce((sum, { lag }) => sum + lag, 0), members: group.members, shards };
}
