import type { Sink, SinkWriter } from "../../model/sink.js";
import { FrameEncoder, valueEncoder } from "./sink-batch.js";
import type { BatchLimits, BatchSinkPlan } from "./sink-destination.js";

const DEFAULT_BATCH_BYTES = 4 << 20;
/** Half of an outbox, so that one batch can fill while another is written. */
export const MOST_BATCH_BYTES = 16 << 20;

/** What the connectors' sinks are made of: numbered batches, tried until a destination has each. */
export function batchSink<T, Prepared = undefined>(plan: BatchSinkPlan<T, Prepared>): Sink<T> {
  const limits: BatchLimits = {
    maxBytes: Math.min(plan.maxBytes ?? DEFAULT_BATCH_BYTES, MOST_BATCH_BYTES),
    maxRecords: plan.maxRecords ?? Number.POSITIVE_INFINITY,
    lingerMs: plan.lingerMs ?? 0,
    parallelism: plan.parallelism ?? 1,
  };
  const encoder = (): FrameEncoder<T> => new FrameEncoder(plan.encoder?.() ?? valueEncoder());
  return {
    settings: plan.settings,
    // Records are counted where batches are cut.
    encoder: Number.isFinite(limits.maxRecords) ? undefined : encoder,
    lingers: limits.lingerMs > 0,
    survivesLoss: true,
    async open(context): Promise<SinkWriter<T>> {
      const { openBatchWriter } = await import("./sink-writer.js");
      return openBatchWriter(plan, limits, encoder(), context);
    },
  };
}
