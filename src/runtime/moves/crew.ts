import type { MoveHost } from "../../cluster/move-host.js";
import type { Sharding } from "../../engine/sharding.js";
import { shardsIn } from "../../engine/sharding.js";
import type { Move } from "../../reshard/move.js";
import type { Handovers } from "../../reshard/site.js";
import type { Manifest } from "../folder/manifest.js";

/** The processes that have a job's stores open: its workers, or this one. */
export interface Crew {
  /** Throws if there is no room for the move's children. It changes nothing. */
  check(move: Move): void;
  /** Readies every process for the move, and gives the one for each of its parents and children. */
  enlist(move: Move): Promise<(shard: string) => MoveHost>;
  /** From now until `settle`, no parent may run again: not even one whose process dies. */
  freeze(): void;
  /**
   * Ends the move. Resolves once the shards that stay have adopted their handovers, the sharding's shards run, and all
   * other stores are closed. With the sharding that the move began from, that undoes it.
   */
  settle(sharding: Sharding, handovers: Handovers): Promise<void>;
  /** Undefined while the shard is down. */
  pidOf(shard: string): number | undefined;
}

/** The shards that one process is to host. */
export interface Share {
  readonly sharding: Sharding;
  readonly shards: readonly string[];
  /** Those of the move to this sharding, as long as a store may not have adopted its own. */
  readonly handovers: Handovers;
}

/** All of a folder's shards, as a run finds them. */
export function firstShare({ sharding, shards }: Manifest): Share {
  return { sharding, shards, handovers: new Map() };
}

/** A process that hosts all of a job's shards. */
export interface SoleHost {
  moves(): Promise<MoveHost>;
  reassign(share: Share): Promise<void>;
}

export function crewOfOne(host: SoleHost): Crew {
  return {
    check: () => {},
    async enlist(): Promise<() => MoveHost> {
      const moves = await host.moves();
      await moves.begin();
      return () => moves;
    },
    freeze: () => {},
    settle: (sharding, handovers) => host.reassign({ sharding, shards: shardsIn(sharding), handovers }),
    pidOf: () => process.pid,
  };
}
