import { FAMILIES, type FamilyName } from "../families/index.js";
import { Random } from "../random.js";
import { describeScenario, drawScenario, type Scenario } from "../scenario.js";
import { checkAnswer, checkEnded, drawJob, type Outcome, type SimulationOptions } from "../simulate.js";
import { World } from "../world.js";
import { Site } from "./site.js";
import { type Drill, drawSitePlan, type SitePlan } from "./site-plan.js";
import { LONGEST_FAULT_LEASES, scheduleStorm } from "./storm.js";

/** The checks of what a stale owner sends and writes are those of exactly-once, so they leave the others out. */
export const HOSTED_FAMILIES: readonly FamilyName[] = ["core", "joins", "windows", "calls", "sources", "moves"];

/** How long after a host's death, beyond its lease, and how long after SIGTERM, results must flow again. */
const FAILOVER_MS = 2000;
const DRAIN_MS = 1000;
const PATIENCE_MS = 300_000;
const LOOK_MS = 5;

export interface HostsOptions extends Pick<SimulationOptions, "family" | "fixed" | "print" | "checksInvariants"> {
  /** Takes the place of what the seed would choose. */
  readonly site?: Partial<SitePlan>;
  /** Schedules events of a test's own, beside the storm. */
  readonly meddle?: (site: Site) => void;
}

export interface HostsOutcome extends Outcome {
  /** How long its drill took, if it had one; for a failover, beyond the lease. */
  readonly timesMs: Partial<Record<Drill, number>>;
}

/** Runs one job on a cluster: through a storm, then perhaps a timed drill, and to its end. The seed decides everything. */
export async function simulateHosts(seed: number, options: HostsOptions = {}): Promise<HostsOutcome> {
  const { family = HOSTED_FAMILIES[seed % HOSTED_FAMILIES.length]!, print, checksInvariants = true } = options;
  const random = new Random(seed);
  const plan = { ...drawSitePlan(random), ...options.site };
  const stormMs = plan.leaseMs * random.pick([2, 5, 10]);
  const scenario: Scenario = { ...drawScenario(random, FAMILIES[family]), stormMs, faults: [], ...options.fixed };
  const world = new World(random, print);
  world.trace?.(`seed ${seed}`, `${describeScenario(scenario)} ${JSON.stringify(plan)}`);
  const [topology, job] = drawJob(world, scenario, FAMILIES[family][scenario.pipeline]!);
  const site = new Site(world, scenario, plan, topology, checksInvariants);
  const check = (): void => {
    checkAnswer(world, site, job, true);
    if (checksInvariants) checkEnded(world, site);
  };
  let hasEnded = false;
  // The answer must be whole as soon as any worker says so.
  site.onOutcome = () => {
    if (!hasEnded) check();
    hasEnded = true;
    site.restartsWorkers = false;
  };
  scheduleStorm(site);
  options.meddle?.(site);
  const timesMs: HostsOutcome["timesMs"] = {};
  try {
    if (plan.drill) timesMs[plan.drill] = await runDrill(site, plan.drill);
    site.mayEnd = true;
    await runUntil(world, "the job to end", () => hasEnded && site.running.length === 0);
  } catch (error) {
    world.fail("job", `an event threw ${(error as Error).stack}`);
  }
  check();
  return { failure: world.failure, counts: world.counts, timesMs };
}

/** The cluster must settle by itself after the storm, and again after it has lost a host for good. */
async function runDrill(site: Site, drill: Drill): Promise<number> {
  const { world, plan, scenario, hosts, database } = site;
  const calmAt = scenario.stormMs + (LONGEST_FAULT_LEASES + 1) * plan.leaseMs;
  await runUntil(world, "the storm to pass", () => world.time > calmAt);
  if (hosts.length === 1) site.addHost();
  await runUntil(world, "an even load", () => site.running.length === hosts.length && site.isSettled && !!site.leader);
  if (world.failure !== undefined) return 0;

  const host = drill === "leader's failover" ? site.leader! : site.hostOf(world.random.pick([...site.disks.keys()]))!;
  const [startedAt, { id }] = [world.time, host.worker!];
  world.trace?.(host.name, `DRILL: ${drill}`);
  world.count(`drill: ${drill}`);
  site.restartsWorkers = false;
  await world.run(() => (drill === "drain" ? host.drain() : host.destroy()));
  const hasMovedOut = (): boolean => [...database.shards.values()].every(({ owner }) => owner !== id);
  await runUntil(world, "results to flow again", () => hasMovedOut() && site.isFlowing);
  const [graceMs, limitMs] = drill === "drain" ? [0, DRAIN_MS] : [plan.leaseMs, FAILOVER_MS];
  const tookMs = world.time - startedAt - graceMs;
  if (tookMs > limitMs) world.fail("job", `the ${drill} took ${Math.round(tookMs)} ms, and may take ${limitMs}`);
  await runUntil(world, "an even load again", () => !host.worker && site.isSettled);
  return tookMs;
}

async function runUntil(world: World, what: string, isDone: () => boolean): Promise<void> {
  const deadline = world.time + PATIENCE_MS;
  while (world.failure === undefined && !isDone()) {
    const nextLook = world.time + LOOK_MS;
    while (world.failure === undefined && world.time < nextLook) {
      if (await world.step()) continue;
      if (!isDone()) world.fail("job", `hangs, waiting for ${what}`);
      return;
    }
    if (world.time > deadline) world.fail("job", `hangs, waiting for ${what}`);
  }
}
