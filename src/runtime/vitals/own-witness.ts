import type { Testimony, Witness } from "../../vitals/witness.js";
import type { ShardGroup } from "../host/shard-group.js";

/** This process, which runs the shards of whichever groups it has at the time. */
export function ownWitness(groups: () => readonly ShardGroup[]): Witness {
  return {
    async testify(): Promise<Testimony> {
      const { user, system } = process.cpuUsage();
      const usage = { cpuMs: (user + system) / 1000, residentBytes: process.memoryUsage.rss() };
      return {
        process: { pid: process.pid, startedAtMs: Math.round(performance.timeOrigin), ...usage },
        shards: groups().flatMap((group) => group.readings()),
      };
    },
    async describeKey(shard, stage, key) {
      const group = groups().find((each) => each.isRunning(shard));
      if (!group) throw new Error(`shard ${shard} is not running`);
      return group.describeKey(shard, stage, key);
    },
  };
}
