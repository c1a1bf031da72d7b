import type { Stage, Topology } from "../../src/model/topology.js";
import { type Pipeline, pipeline } from "../../src/runtime/app.js";
import { outboxKey } from "../../src/state/row-keys.js";
import { ENDED } from "../../src/watermark/progress.js";
import { inDueOrder } from "../model/batch-model.js";
import type { Workload } from "../model/workload.js";
import { Cluster } from "./cluster.js";
import { FAMILIES, type FamilyName } from "./families/index.js";
import { FAULTS } from "./faults.js";
import type { Machine } from "./machine.js";
import type { Job, PipelineKind, Reading } from "./pipeline-kind.js";
import { Random } from "./random.js";
import { Resharder } from "./resharder.js";
import { describeScenario, drawScenario, type Scenario } from "./scenario.js";
import { UNCONNECTED_SINK } from "./sink.js";
import { SOURCE, sourceOf } from "./source.js";
import type { Surroundings } from "./surroundings.js";
import { World } from "./world.js";

/** A job that has not finished after this much simulated time, or this many events, is taken to hang. */
const PATIENCE_MS = 600_000;
const PATIENCE_EVENTS = 1_000_000;

export interface SimulationOptions {
  /** Which kinds of pipeline to draw from. */
  readonly family?: FamilyName;
  /** Takes the place of what the seed would choose. */
  readonly fixed?: Partial<Omit<Scenario, "workload">>;
  /** How many times the job is split, merged or scaled during the storm. */
  readonly moves?: number;
  /** Is given the trace, line by line. */
  readonly print?: (line: string) => void;
  /** Schedules events of a test's own, beside the storm. */
  readonly meddle?: (world: World, cluster: Cluster, scenario: Scenario) => void;
  /** With false, a bug shows only by the harm that it does: a wrong answer, an error or a hang. */
  readonly checksInvariants?: boolean;
}

export interface Outcome {
  readonly failure: string | undefined;
  readonly counts: Readonly<Record<string, number>>;
}

export function replayCommand(seed: number, family: FamilyName = "core", moves = 0): string {
  return `npm run simulate -- --family ${family}${moves > 0 ? ` --moves ${moves}` : ""} --seed ${seed}`;
}

/** Runs one job through a storm and to its end. The seed decides everything. */
export async function simulate(seed: number, options: SimulationOptions = {}): Promise<Outcome> {
  const { family = "core", moves = 0, print, checksInvariants = true } = options;
  const random = new Random(seed);
  const scenario = { ...drawScenario(random, FAMILIES[family]), ...options.fixed };
  const world = new World(random, print);
  world.trace?.(`seed ${seed}`, describeScenario(scenario));
  world.count(`pipeline: ${scenario.pipeline}`);

  const kind = FAMILIES[family][scenario.pipeline]!;
  const [topology, job] = drawJob(world, scenario, kind);
  const cluster = new Cluster(world, scenario, topology, checksInvariants);

  scheduleStorm(world, scenario, cluster);
  const resharder = new Resharder(world, cluster);
  for (let move = 0; move < moves; move++) resharder.moveAt(random.fraction() * scenario.stormMs);
  options.meddle?.(world, cluster, scenario);
  try {
    await runUntil(world, cluster, (machine) => machine.atRest && resharder.isIdle);
    if (world.failure === undefined) await world.run(() => cluster.retire());
    await runUntil(world, cluster, (machine) => machine.life === undefined);
  } catch (error) {
    world.fail("job", `an event threw ${(error as Error).stack}`);
  }
  const mayReplay =
    topology.guarantee === "at-least-once" && topology.stages.some((stage) => "replay" in stage && stage.replay);
  checkAnswer(world, cluster, job, scenario.faults.length + moves > 0 || mayReplay);
  if (checksInvariants) for (const check of [checkEnded, checkTidy]) check(world, cluster);
  return { failure: world.failure, counts: world.counts };
}

export function drawJob(world: World, scenario: Scenario, kind: PipelineKind): [Topology, Job] {
  const [app, job] = kind.assemble?.(scenario.workload, world) ?? buildJob(kind, scenario.workload, world.random);
  for (const [name, stream] of Object.entries(job.outputs)) stream.write(sinkName(name), UNCONNECTED_SINK);
  const topology = app.topology();
  const stages = topology.stages.map(
    (stage): Stage => (stage.kind === "source" ? { replay: kind.replay, ...stage } : stage),
  );
  return [{ ...topology, stages }, job];
}

function buildJob(kind: PipelineKind, workload: Workload, random: Random): [Pipeline, Job] {
  const app = pipeline("simulated", { guarantee: kind.guarantee });
  const reading: Reading = kind.read?.(app, workload, random) ?? {
    events: app.read(SOURCE, sourceOf({ stage: SOURCE, workload, idleMs: kind.idleMs })),
    records: inDueOrder(workload),
  };
  const job = kind.build!(
    reading.events.keyBy((event) => event.key),
    reading.records,
    random,
  );
  const aside = Object.entries(reading.aside ?? {});
  const whole: Job = {
    outputs: { ...job.outputs, ...Object.fromEntries(aside.map(([name, [stream]]) => [name, stream])) },
    expected: (written) => ({
      ...job.expected(written),
      ...Object.fromEntries(aside.map(([name, [, rows]]) => [name, rows])),
    }),
  };
  return [app, whole];
}

function sinkName(output: string): string {
  return `${output}-sink`;
}

function scheduleStorm(world: World, { faults, stormMs, weather }: Scenario, cluster: Cluster): void {
  const { random } = world;
  for (const fault of faults) {
    world.at(random.fraction() * stormMs, () => {
      // Once one shard has stopped for good, the others could not get back what a crash cost them.
      if (cluster.retiring) return;
      const machine = random.pick(cluster.machines);
      world.trace?.(machine.name, `FAULT: ${fault}`);
      world.count(`fault: ${fault}`);
      FAULTS[fault]({ machine, cluster, random });
    });
  }
  world.at(stormMs, () => {
    world.trace?.("network", "CALMS DOWN");
    cluster.wires.weather = { ...weather, dropChance: 0, duplicateChance: 0, replyDropChance: 0 };
  });
}

async function runUntil(world: World, { machines }: Cluster, isDone: (machine: Machine) => boolean): Promise<void> {
  for (let events = 0; world.failure === undefined && !machines.every(isDone); events++) {
    if (world.time < PATIENCE_MS && events < PATIENCE_EVENTS && (await world.step())) continue;
    const waiting = machines.filter((machine) => !isDone(machine)).map(({ name }) => name);
    world.fail("job", `hangs, waiting for ${waiting.join(", ")}`);
  }
}

/** A job that was not `disturbed`, by a fault or by a timeout, owes the exact answer whatever its guarantee. */
export function checkAnswer(
  world: World,
  { destinations, topology }: Surroundings,
  job: Job,
  disturbed: boolean,
): void {
  const guarantee = disturbed ? topology.guarantee : "exactly-once";
  const linesOf = (output: string): string[] => destinations.get(sinkName(output))!.lines;
  const written = Object.keys(job.outputs).map((output) => [output, linesOf(output).map((line) => JSON.parse(line))]);
  for (const [output, values] of Object.entries(job.expected(Object.fromEntries(written)))) {
    const expected = values.map((value) => JSON.stringify(value));
    let [missing, extra] = [without(expected, linesOf(output)), without(linesOf(output), expected)];
    if (guarantee === "at-most-once" && missing.length > 0) {
      world.count("record is lost");
      missing = [];
    }
    if (guarantee === "at-least-once" && extra.length > 0) {
      world.count("record is repeated");
      extra = extra.filter((line) => !expected.includes(line));
    }
    if (missing.length + extra.length === 0) continue;
    world.fail("job", `wrong answer: ${output} lacks [${missing.slice(0, 3)}] and has [${extra.slice(0, 3)}] too many`);
  }
}

function without(lines: readonly string[], others: readonly string[]): string[] {
  const left = [...lines];
  for (const other of others) if (left.includes(other)) left.splice(left.indexOf(other), 1);
  return left;
}

/** The end of the input has reached every computation on every shard. */
export function checkEnded(world: World, { disks, destinations }: Surroundings): void {
  for (const [shard, { head }] of disks) {
    for (const { name, output } of head.stages) {
      if (!destinations.has(name) && output.watermark !== ENDED) world.fail(shard, `${name} has not ended`);
    }
  }
}

/** After an orderly stop, no output is still stored. */
function checkTidy(world: World, { disks }: Surroundings): void {
  for (const [shard, { head, synced }] of disks) {
    for (const { name, batches } of head.outboxes) {
      const rows = Array.from({ length: batches.next }, (_, number) => synced.get(outboxKey(name, number)));
      if (rows.some((row) => row !== undefined)) world.fail(shard, `the outbox ${name} still has rows`);
    }
  }
}
