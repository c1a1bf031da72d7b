import type { Host } from "./host.js";
import type { Site } from "./site.js";
import { SITE_FAULTS, type SiteFault } from "./site-faults.js";

/** No fault lasts longer, and no request comes later. */
export const LONGEST_FAULT_LEASES = 3;

/** A cluster mostly waits. So some faults lie in ambush, and strike a worker just as it makes one of these requests. */
const AMBUSHED = ["append", "append", "append", "take", "read", "adopt", "release", "place"];

export function scheduleStorm(site: Site): void {
  const { world, plan, scenario, wires } = site;
  const { random } = world;
  const ambushes: { readonly fault: SiteFault; readonly method: string }[] = [];
  const strike = (fault: SiteFault, host: Host): void => {
    const durationMs = random.fraction() * (LONGEST_FAULT_LEASES - 1) * plan.leaseMs;
    world.trace?.(host.name, `FAULT: ${fault} (${Math.round(durationMs)} ms)`);
    world.count(`fault: ${fault}`);
    SITE_FAULTS[fault]({ site, host, random, durationMs });
  };
  for (const fault of plan.faults) {
    world.at(random.fraction() * scenario.stormMs, () => {
      if (random.chance(0.5)) ambushes.push({ fault, method: random.pick(AMBUSHED) });
      else strike(fault, site.hostOf(random.pick([...site.disks.keys()])) ?? random.pick(site.hosts));
    });
  }
  site.onRequest = (name, method) => {
    const index = ambushes.findIndex((ambush) => ambush.method === method);
    if (index >= 0) strike(ambushes.splice(index, 1)[0]!.fault, site.hosts.find((host) => host.name === name)!);
  };
  world.at(scenario.stormMs, () => {
    world.trace?.("network", "CALMS DOWN");
    ambushes.length = 0;
    wires.weather = { ...wires.weather, dropChance: 0, duplicateChance: 0, replyDropChance: 0 };
    site.mishapChance = 0;
    // A drill times the protocol, and not a disk or a sink that stalls for a second.
    if (plan.drill) random.stallChance = 0;
    for (const { worker } of site.running) worker!.life.crashAfter(Number.POSITIVE_INFINITY);
  });
}
