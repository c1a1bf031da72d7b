import type { ShardLoad } from "../../cluster/autoscale/load.js";
import { decide, NO_MEMORY, type Observation, type Settings } from "../../cluster/autoscale/policy.js";
import { messageOf } from "../../model/errors.js";
import type { Manifest } from "../folder/manifest.js";
import { scalableNodes } from "./plan-move.js";
import type { Resharder } from "./resharder.js";

/** A problem that lasts, or keeps coming back, is told again after this long. */
const REMIND_MS = 600_000;

export interface Autoscaling {
  readonly settings: Settings;
  readonly intervalMs: number;
  readonly resharder: Pick<Resharder, "isClosed" | "isMoving" | "notes" | "move">;
  manifest(): Manifest;
  /** Those of the shards that are up. */
  loads(): readonly ShardLoad[];
  /** How many shards of one node could each have a process, where that is not for the job to choose. */
  room?(): number;
  warn(message: string): void;
}

/** Shows the policy the workers' loads, and does as it says, until the resharder closes. */
export function autoscale({ settings, intervalMs, resharder, manifest, loads, room, warn }: Autoscaling): void {
  let memory = NO_MEMORY;
  const toldMs = new Map<string, number>();
  const tell = (message: string): void => {
    for (const [told, atMs] of toldMs) if (performance.now() - atMs > REMIND_MS) toldMs.delete(told);
    if (toldMs.has(message)) return;
    toldMs.set(message, performance.now());
    warn(`autoscale: ${message}`);
  };
  const ticker = setInterval(() => {
    if (resharder.isClosed) return clearInterval(ticker);
    if (resharder.isMoving) {
      // A move is load of its own, whoever has asked for it.
      memory = { ...NO_MEMORY, merges: memory.merges };
      return;
    }
    const max = Math.max(settings.min, Math.min(settings.max, room?.() ?? settings.max));
    const bounded = { ...settings, max, lacksWorkers: max < settings.max };
    const { move, notes, memory: next } = decide(bounded, memory, observe(manifest(), loads()));
    memory = next;
    resharder.notes = new Map(Array.from(notes, ([shard, note]) => [shard, `behind, and ${note}`]));
    for (const [shard, note] of notes) tell(`${shard} is behind, and ${note}`);
    if (!move) return;
    resharder.move(move.request, move.reason).catch((error: unknown) => {
      if (!resharder.isClosed) tell(messageOf(error));
    });
  }, intervalMs).unref();
}

function observe(manifest: Manifest, loads: readonly ShardLoad[]): Observation {
  const nodes = scalableNodes(manifest).map(({ name, shards }) => ({ name, shards: shards.map(({ name }) => name) }));
  return { nowMs: performance.now(), nodes, loads: new Map(loads.map((load) => [load.shard, load])) };
}
