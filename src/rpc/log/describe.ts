import type { millrace } from "../../generated/log.js";
import { isOpen, totalAt } from "../../log/lineage.js";
import type { LogState } from "../../log/logs.js";
import { holdsWatermark, isTemporary } from "../../log/producers.js";
import type { LogView } from "../../log/rows.js";
import { ENDED } from "../../watermark/progress.js";
import { watermarkToWire } from "./protocol.js";

export function summaryOf({ settings, head }: LogView): millrace.v1.ILogInfo {
  const { name, id, createTimeMs, retentionMs, retentionBytes, shards } = settings;
  const { base, tip, watermark } = head;
  return {
    name,
    id,
    createTimeMs,
    retentionMs,
    retentionBytes,
    records: tip.records - base.records,
    sizeBytes: tip.sizeBytes - base.sizeBytes,
    watermarkMs: watermarkToWire(watermark),
    ended: watermark === ENDED,
    openShards: shards.filter(isOpen).length,
  };
}

export function descriptionOf(state: LogState): { log: millrace.v1.ILogInfo } {
  const { base, tip } = state.head;
  const shards = state.settings.shards.map((shard) => {
    const { id, firstSlot, endSlot, parents, children } = shard;
    const sequences = { oldestSequence: totalAt(base, shard) + 1, nextSequence: totalAt(tip, shard) + 1 };
    return { id, firstSlot, endSlot, parents, children, ...sequences };
  });
  const producers = state.producers
    .filter((producer) => !isTemporary(producer))
    .sort((one, other) => (one.name < other.name ? -1 : 1))
    .map((producer) => {
      const { name, nextSequence, declared, ended } = producer;
      const watermark = { watermarkMs: watermarkToWire(producer.watermark), holdsWatermark: holdsWatermark(producer) };
      return { name, nextSequence, declared, ended, ...watermark };
    });
  const groups = state.groups.map((group) => ({ ...group, members: [...group.members], shards: [...group.shards] }));
  return { log: { ...summaryOf(state), shards, producers, groups } };
}
