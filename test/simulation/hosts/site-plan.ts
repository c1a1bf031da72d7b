import type { Random } from "../random.js";
import { SITE_FAULTS, type SiteFault } from "./site-faults.js";

/** What strikes a cluster that has settled after its storm, to see how long results stop. */
export type Drill = "failover" | "leader's failover" | "drain";

/** What a seed settles about a cluster, beside its job's scenario. */
export interface SitePlan {
  /** At the start. */
  readonly hosts: number;
  readonly leaseMs: number;
  readonly hasStandbys: boolean;
  readonly snapshotEveryBytes: number;
  /** The typical way to the database, or back. */
  readonly databaseMs: number;
  readonly mishapChance: number;
  readonly faults: readonly SiteFault[];
  /** Without one, the job may end in the middle of the storm. */
  readonly drill: Drill | undefined;
}

export function drawSitePlan(random: Random): SitePlan {
  const kinds = (Object.keys(SITE_FAULTS) as SiteFault[]).filter(() => random.chance(0.5));
  return {
    hosts: random.pick([1, 2, 3, 3, 3, 5]),
    leaseMs: random.pick([600, 1000, 2000]),
    hasStandbys: random.chance(0.5),
    // After every commit, after every few, or never.
    snapshotEveryBytes: random.pick([1, 20_000, 64 << 20]),
    databaseMs: random.pick([0.2, 1, 4]),
    mishapChance: random.pick([0, 0.01, 0.05]),
    faults: Array.from({ length: kinds.length > 0 ? random.pick([2, 6, 15]) : 0 }, () => random.pick(kinds)),
    drill: random.pick([undefined, undefined, "failover", "leader's failover", "drain"]),
  };
}
