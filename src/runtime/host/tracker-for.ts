import type { ShardPlan } from "../../engine/shard.js";
import type { Topology } from "../../model/topology.js";

/** Loaded only for a job that tracks its records. */
export async function trackerFor({ guarantee }: Topology): Promise<ShardPlan["Tracker"]> {
  return guarantee === "at-least-once" ? (await import("../../engine/tracked/xor-tracker.js")).XorTracker : undefined;
}
