import { MAX_TIME } from "../model/record.js";
import { sumOf } from "../model/sums.js";
import { counted, spellMs } from "../model/wording.js";
import type { Part } from "./add-up.js";
import { type Finding, NOTABLE_MS, STALL_MS } from "./finding.js";
import type { PartitionReading } from "./shard-vitals.js";
import type { StageVitals } from "./vitals.js";
import { isoTime, printable, quoted, roughDuration } from "./words.js";

const MOST_NAMED = 5;

/** The first thing downstream that waits for the watermark. */
export interface Awaited {
  /** The watermark that releases it. */
  readonly time: number;
  /** Such as `the next window of "per-minute"`. */
  readonly what: string;
}

interface Question {
  readonly atMs: number;
  readonly stage: StageVitals;
  readonly awaited: Awaited | undefined;
}

type Holder = PartitionReading & { readonly shard: string };

/** What holds a source's watermark. Precondition: it has not ended, and `parts` is not empty. */
export function sourceCauses(asked: Question, parts: readonly Part[]): Finding[] {
  const { stage, atMs } = asked;
  const away = parts.flatMap((part) => outage(atMs, part) ?? []);
  if (away.length > 0) return away;
  const { hasEventTime, maxDelayMs, isFinite: ends } = stage.timing!;
  const holders = parts
    .flatMap(({ shard, source }) => source!.partitions.map((partition): Holder => ({ ...partition, shard })))
    .filter(({ state }) => state !== "idle" && state !== "ended")
    .sort((a, b) => a.watermark - b.watermark || 0);
  const hasBegun = stage.outputWatermark > Number.NEGATIVE_INFINITY;
  if (ends && holders.length > 0 && (!hasEventTime || (maxDelayMs === undefined && !hasBegun))) {
    return [untilItsEnd(asked, parts, holders)];
  }
  // Running totals have a timer that only the end of the input fires, so no record is to blame for its wait.
  const question = asked.awaited?.time === MAX_TIME ? { ...asked, awaited: undefined } : asked;
  if (!hasEventTime || (holders.length === 0 && hasBegun)) return [byTheClock(question)];
  if (holders.length === 0) return [nothingToRead(stage)];
  const silent = holders.filter(({ state }) => state === "silent");
  const isQuiet = ({ silentSinceMs = atMs }: Holder): boolean => atMs - silentSinceMs >= NOTABLE_MS;
  const slowest = holders.filter(({ watermark }) => watermark === holders[0]!.watermark);
  if (!slowest.some(isQuiet)) return [moving(question, slowest[0]!, silent.includes(slowest[0]!))];
  // Waking the slowest alone would not do while another is silent short of what is awaited.
  const isInTheWay = (holder: Holder): boolean =>
    slowest.includes(holder) || holder.watermark < (question.awaited?.time ?? Number.NEGATIVE_INFINITY);
  const culprits = silent.filter((holder) => isQuiet(holder) && isInTheWay(holder));
  const findings = culprits.slice(0, MOST_NAMED).map((holder) => silence(question, holder));
  if (culprits.length <= MOST_NAMED) return findings;
  const others = sumOf(parts, ({ source }) => source!.partitionCounts.silent) - MOST_NAMED;
  const last = findings.pop()!;
  return [
    ...findings,
    { ...last, problem: `${last.problem}; the source has ${counted(others, "more silent partition")}` },
  ];
}

function outage(atMs: number, { name, shard, source }: Part): Finding | undefined {
  if (!source!.trouble) return undefined;
  const { sinceMs, message } = source!.trouble;
  return {
    ...{ kind: "source-away", isStall: atMs - sinceMs >= STALL_MS, stage: name, shard, sinceMs },
    problem: `the source ${quoted(name)} has been out of reach for ${roughDuration(atMs - sinceMs)} (${printable(message)})`,
    remedy: "bring its system back; it keeps trying, and never passes for idle meanwhile",
  };
}

function untilItsEnd({ stage, awaited }: Question, parts: readonly Part[], holders: readonly Holder[]): Finding {
  const fractions = parts.flatMap(({ source }) => source!.fractionRead ?? []);
  const read = fractions.length > 0 ? `; ${Math.floor(100 * Math.min(...fractions))}% of it has been read` : "";
  // Input that has to be waited for is a live stream in all but name.
  const waitedFor = holders.find(({ state }) => state === "silent");
  const lack = stage.timing!.hasEventTime ? "maxDelay" : "event time";
  const change = stage.timing!.hasEventTime
    ? "give it `maxDelay` (--max-delay 5s)"
    : "make it a live source (--follow)";
  const ending = waitedFor ? `partition ${quoted(waitedFor.name)} must be closed` : "results come at its end";
  return {
    ...{ kind: "no-max-delay", isStall: !!waitedFor && !!awaited, stage: stage.name },
    ...{ shard: waitedFor?.shard, partition: waitedFor?.name },
    problem: `the source ${quoted(stage.name)} is finite and has no ${lack}, so it holds the watermark until its input ends${read}`,
    remedy: `${ending}; for results along the way, ${change}`,
  };
}

function nothingToRead({ name }: StageVitals): Finding {
  return {
    ...{ kind: "no-partitions", isStall: false, stage: name },
    problem: `no record has come to the source ${quoted(name)}, and it waits for no partition in particular`,
    remedy: "send it records, or check that it reads the right place",
  };
}

function byTheClock({ stage, awaited }: Question): Finding {
  const { name, timing, outputWatermark } = stage;
  if (timing!.hasEventTime && timing!.idleMs === undefined) {
    const problem = `the source ${quoted(name)} has no open partition, so its watermark stays at ${isoTime(outputWatermark)}`;
    return {
      kind: "no-partitions",
      isStall: !!awaited,
      stage: name,
      problem,
      remedy: "a new partition must bring records",
    };
  }
  const reason = timing!.hasEventTime ? "all of its partitions are idle" : "its records carry no time";
  const wait = awaited && Number.isFinite(outputWatermark) && roughDuration(awaited.time - outputWatermark);
  return {
    ...{ kind: "flowing", isStall: false, stage: name },
    problem: `nothing is wrong: the watermark of ${quoted(name)} follows the wall clock, since ${reason}`,
    remedy: wait ? `${awaited.what} is due at ${isoTime(awaited.time)}, in about ${wait}` : "nothing waits for it",
  };
}

function moving({ stage, awaited }: Question, holder: Holder, isCaughtUp: boolean): Finding {
  const { name: partition, shard, watermark } = holder;
  const at = Number.isFinite(watermark) ? `is at ${isoTime(watermark)}` : "has not started";
  const doing = isCaughtUp ? "has been read to its present end" : "is being read";
  return {
    ...{ kind: "flowing", isStall: false, stage: stage.name, shard, partition },
    problem: `nothing is wrong: the watermark ${at}, and the slowest is ${nameOf(stage, partition)}, which ${doing}`,
    remedy: awaited
      ? `${awaited.what} is due at ${isoTime(awaited.time)}, once every partition has ${release(stage, awaited)}`
      : "nothing waits for the watermark",
  };
}

function silence({ atMs, stage, awaited }: Question, holder: Holder): Finding {
  const { name: partition, shard, watermark, records, silentSinceMs: sinceMs } = holder;
  const { idleMs, maxDelayMs } = stage.timing!;
  const silentMs = atMs - sinceMs!;
  const hasNeverCome = records === 0 && watermark === Number.NEGATIVE_INFINITY;
  const state = hasNeverCome
    ? `has given no record in the ${roughDuration(silentMs)} that it has been waited for`
    : `has been silent for ${roughDuration(silentMs)} (since ${isoTime(sinceMs!)})`;
  const holding = Number.isFinite(watermark)
    ? `holds the watermark at ${isoTime(watermark)}`
    : "the watermark cannot start";
  const need = awaited
    ? `${awaited.what}, at ${isoTime(awaited.time)}, needs ${release(stage, awaited)} from it`
    : `no window or timer is known to wait for the watermark, which moves with ${maxDelayMs === undefined ? "a declared one" : "a later record"}`;
  const otherwise =
    idleMs === undefined
      ? "with `idle` (--idle 30s) a silent partition is not waited for"
      : `in ${roughDuration(idleMs - silentMs)} it is idle (after ${spellMs(idleMs)}), and no longer waited for`;
  const undeclare = hasNeverCome && stage.type === "grpc" ? ", or take it out of `producers`" : "";
  return {
    kind: hasNeverCome ? "partition-never-came" : "partition-silent",
    isStall: !!awaited && idleMs === undefined && silentMs >= STALL_MS,
    ...{ stage: stage.name, shard, partition, sinceMs },
    problem: `${nameOf(stage, partition)} ${state}, and ${holding}`,
    remedy: `${need}${undeclare}; ${otherwise}`,
  };
}

function release({ timing }: StageVitals, { time }: Awaited): string {
  const { maxDelayMs } = timing!;
  if (maxDelayMs === undefined) return "a declared watermark that reaches that";
  return `a record of ${isoTime(time + maxDelayMs)} or later (maxDelay is ${spellMs(maxDelayMs)})`;
}

function nameOf({ name, type }: StageVitals, partition: string): string {
  if (partition === "") return `the ${type === "grpc" ? "unnamed producer" : "input"} of ${quoted(name)}`;
  return `${type === "grpc" ? "producer" : "partition"} ${quoted(partition)} of ${quoted(name)}`;
}
