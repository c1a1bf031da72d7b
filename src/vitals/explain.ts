import { MillraceError } from "../model/errors.js";
import { type Part, partsOf } from "./add-up.js";
import type { Cause, Explanation } from "./explanation.js";
import { callFault, channelFault, clusterFault, shardFault, sinkFault } from "./faults.js";
import { type Finding, STALL_MS } from "./finding.js";
import { lateAdvice } from "./late-advice.js";
import type { Blocker } from "./shard-vitals.js";
import { type Awaited, sourceCauses } from "./source-causes.js";
import type { StageVitals, Vitals } from "./vitals.js";
import { quoted } from "./words.js";

const ENDED = Number.POSITIVE_INFINITY;

/** Why a stage gives no more than it does. With no stage, that is asked of each one that no other reads. */
export function explain(vitals: Vitals, stage?: string): Explanation {
  const { stages } = vitals;
  const isRead = ({ name }: StageVitals): boolean =>
    stages.some(({ inputs }) => inputs.some((it) => it.stage === name));
  const asked = stages.filter((each) => (stage === undefined ? !isRead(each) : each.name === stage));
  if (asked.length === 0) {
    const names = stages.map(({ name }) => quoted(name)).join(", ");
    throw new MillraceError("FIX_USAGE", `the job has no stage ${quoted(stage ?? "")}; its stages are ${names}`);
  }
  const lateness = upstreamOf(stages, asked).flatMap((each) =>
    each.kind === "computation" ? (lateAdvice(vitals, each.name, upstreamOf(stages, [each])) ?? []) : [],
  );
  const fault = clusterFault(vitals);
  return { causes: fault ? [{ ...fault, path: [] }] : new Inquiry(vitals).into(asked), lateness };
}

/** These stages and all that can reach them. */
function upstreamOf(stages: readonly StageVitals[], readers: readonly StageVitals[]): StageVitals[] {
  const names = new Set(readers.map(({ name }) => name));
  for (const { name, inputs } of [...stages].reverse()) {
    if (names.has(name)) for (const { stage } of inputs) names.add(stage);
  }
  return stages.filter(({ name }) => names.has(name));
}

/** One walk: upstream along the inputs that hold each watermark, and downstream from any stage that has to wait. */
class Inquiry {
  readonly #vitals: Vitals;
  /** By what they are about, since several ways may lead to one. */
  readonly #causes = new Map<string, Cause>();
  readonly #visited = new Set<string>();
  readonly #followed = new Set<string>();
  #asked: readonly StageVitals[] = [];

  constructor(vitals: Vitals) {
    this.#vitals = vitals;
  }

  into(asked: readonly StageVitals[]): Cause[] {
    this.#asked = asked;
    for (const stage of asked) this.#visit(stage, []);
    const all = [...this.#causes.values()];
    const telling = all.filter(({ kind }) => kind !== "flowing" && kind !== "ended");
    const living = all.filter(({ kind }) => kind === "flowing");
    const causes = [telling, living, all].find((some) => some.length > 0)!;
    return causes.sort((a, b) => Number(b.isStall) - Number(a.isStall));
  }

  #visit(stage: StageVitals, before: readonly string[]): void {
    if (this.#visited.has(stage.name)) return;
    this.#visited.add(stage.name);
    const path = [...before, stage.name];
    const parts = partsOf(this.#vitals.shards, stage.name);
    const isFaulty = this.#noteAll(this.#faultsOf(stage, parts), path);
    const blockers = parts.flatMap(({ blockedBy }) => blockedBy);
    for (const blocker of blockers) this.#follow(blocker, path);
    // A source that is not being read says nothing about its partitions.
    if (stage.kind === "source" && (isFaulty || blockers.length > 0)) return;
    if (stage.kind === "computation" && !isFaulty && blockers.length === 0)
      this.#note(this.#arrearsOf(stage, parts), path);
    if (stage.kind !== "source") this.#visitFeeders(stage, path);
    else if (stage.outputWatermark === ENDED) this.#note(ended(stage.name), path);
    else
      this.#noteAll(sourceCauses({ atMs: this.#vitals.atMs, stage, awaited: this.#awaitedFrom(stage) }, parts), path);
  }

  #visitFeeders(stage: StageVitals, path: readonly string[]): void {
    const feeders = this.#vitals.stages.filter(({ name }) => stage.inputs.some((input) => input.stage === name));
    const active = feeders.filter(({ isIdle, isPartial }) => !isIdle && !isPartial);
    const slowest = Math.min(...active.map(({ outputWatermark }) => outputWatermark));
    // A sink waits for no watermark, so any of its feeders could give it more.
    const holds = (feeder: StageVitals): boolean =>
      stage.kind === "sink" ||
      feeder.isPartial ||
      slowest === ENDED ||
      (!feeder.isIdle && feeder.outputWatermark === slowest);
    for (const feeder of feeders.filter(holds)) this.#visit(feeder, path);
  }

  #faultsOf(stage: StageVitals, parts: readonly Part[]): (Finding | undefined)[] {
    const vitals = this.#vitals;
    const isUp = (name: string): boolean => vitals.shards.some((shard) => shard.name === name && shard.isUp);
    const channels = vitals.shards.flatMap((shard) => {
      const inbound = shard.isUp ? shard.channels.filter(({ to, toShard }) => to === stage.name && isUp(toShard)) : [];
      return inbound.map((channel) => channelFault(vitals.atMs, shard.name, channel));
    });
    const shards = vitals.shards.filter(({ name }) => stage.shards.includes(name));
    return [
      ...shards.map((shard) => shardFault(vitals, shard, stage.name)),
      ...channels,
      ...parts.map((part) => this.#waitOf(stage, part)),
    ];
  }

  /** Work that the watermark has released, or that has been sent to the stage, and that it has yet to get to. */
  #arrearsOf({ name }: StageVitals, parts: readonly Part[]): Finding | undefined {
    const { atMs, shards } = this.#vitals;
    const shard =
      parts.find(({ nextTimer, inputWatermark }) => nextTimer !== ENDED && nextTimer <= inputWatermark)?.shard ??
      shards
        .flatMap((each) => (each.isUp ? each.channels : []))
        .find(({ to, waitingSinceMs = atMs }) => to === name && atMs - waitingSinceMs >= STALL_MS)?.toShard;
    if (shard === undefined) return undefined;
    return { ...catchingUp(name, `has records or timers on shard ${shard} that it has yet to get to`), shard };
  }

  /** A stage's wait for the outside. */
  #waitOf(stage: StageVitals, part: Part): Finding | undefined {
    const { atMs, shards } = this.#vitals;
    const isBlocker = ({ stage, shard }: Blocker): boolean => stage === part.name && shard === part.shard;
    const holdsUp = shards.some(
      (shard) => shard.isUp && shard.stages.some(({ blockedBy }) => blockedBy.some(isBlocker)),
    );
    return sinkFault(atMs, part, holdsUp) ?? callFault(atMs, stage, part, holdsUp);
  }

  /** Goes downstream to the last stage that is full, which is the one that is slow. */
  #follow({ stage: name, shard }: Blocker, before: readonly string[]): void {
    const id = JSON.stringify([name, shard]);
    if (this.#followed.has(id)) return;
    this.#followed.add(id);
    const path = [...before, name];
    const stage = this.#vitals.stages.find((each) => each.name === name)!;
    const parts = partsOf(this.#vitals.shards, name).filter((part) => part.shard === shard);
    const blockers = parts.flatMap(({ blockedBy }) => blockedBy);
    const isFaulty = this.#noteAll(this.#faultsOf(stage, parts), path);
    for (const blocker of blockers) this.#follow(blocker, path);
    if (isFaulty || blockers.length > 0) return;
    this.#note({ ...catchingUp(name, `is slower on shard ${shard} than its input, which waits for it`), shard }, path);
  }

  /** Of the stages between the source and those that were asked about. */
  #awaitedFrom(source: StageVitals): Awaited | undefined {
    const { stages, shards } = this.#vitals;
    const between = upstreamOf(stages, this.#asked.includes(source) ? stages : this.#asked).filter(
      // What waits in a dedup is only the forgetting of ids, and in a stage that makes calls, records wait for room.
      (stage) => !["dedup", "mapAsync"].includes(stage.type) && upstreamOf(stages, [stage]).includes(source),
    );
    const awaited = between.flatMap(({ name, type }) =>
      partsOf(shards, name).flatMap(({ nextTimer, nextRecordDue }): Awaited[] => [
        { time: nextTimer, what: `the next ${type === "window" ? "window" : "timer"} of ${quoted(name)}` },
        { time: nextRecordDue + 1, what: `the next record that waits in ${quoted(name)}` },
      ]),
    );
    // What the source has released already waits for something else.
    return awaited
      .filter(({ time }) => time !== ENDED && time > source.outputWatermark)
      .sort((a, b) => a.time - b.time)[0];
  }

  /** Returns true if there was any. */
  #noteAll(findings: readonly (Finding | undefined)[], path: readonly string[]): boolean {
    for (const finding of findings) this.#note(finding, path);
    return findings.some((finding) => finding !== undefined);
  }

  #note(finding: Finding | undefined, path: readonly string[]): void {
    if (!finding) return;
    const { kind, stage, shard, partition } = finding;
    const isOfShard = kind === "shard-down" || kind === "commit-slow";
    const id = JSON.stringify([kind, isOfShard ? "" : stage, shard, partition]);
    if (!this.#causes.has(id)) this.#causes.set(id, { ...finding, path });
  }
}

function ended(stage: string): Finding {
  const problem = `the source ${quoted(stage)} has ended`;
  return { kind: "ended", isStall: false, stage, problem, remedy: "nothing more will come of it" };
}

function catchingUp(stage: string, doing: string): Finding {
  const remedy = "it gets there by itself; more shards (--workers) share the work, unless it all falls on one hot key";
  return { kind: "catching-up", isStall: false, stage, problem: `${quoted(stage)} ${doing}`, remedy };
}
