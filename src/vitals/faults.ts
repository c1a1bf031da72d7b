import { counted } from "../model/wording.js";
import type { Part } from "./add-up.js";
import { type Finding, NOTABLE_MS, STALL_MS } from "./finding.js";
import type { ChannelReading } from "./shard-vitals.js";
import type { ShardVitals, StageVitals, Vitals } from "./vitals.js";
import { printable, quoted, roughDuration, sized } from "./words.js";

// What can hold a job up apart from its input. Each function gives undefined where there is nothing to tell.

export function clusterFault({ cluster, atMs }: Vitals): Finding | undefined {
  if (cluster?.outage) {
    const { sinceMs, message } = cluster.outage;
    return {
      ...{ kind: "database-away", isStall: true, stage: "", sinceMs },
      problem: `the cluster's database has been away for ${roughDuration(atMs - sinceMs)} (${printable(message)})`,
      remedy: "nothing can be committed without it; the job goes on by itself once it is back, and nothing is lost",
    };
  }
  if (!cluster?.isPaused) return undefined;
  const remedy = '"millrace cluster resume" lets it go on';
  return { kind: "job-paused", isStall: true, stage: "", problem: "the job is paused", remedy };
}

export function shardFault(vitals: Vitals, shard: ShardVitals, stage: string): Finding | undefined {
  const place = { stage, shard: shard.name, isStall: true };
  if (!shard.isUp) {
    const worker = vitals.workers.find(({ shards }) => shards.includes(shard.name));
    const problem = `shard ${shard.name} of node ${shard.node} is down: ${printable(shard.problem)}`;
    const remedy = `${wayBack(vitals, shard.node, worker?.restarts !== undefined)}; it goes on from its last commit`;
    return { ...place, kind: "shard-down", problem, remedy };
  }
  const { committingSinceMs: sinceMs } = shard;
  if (sinceMs === undefined || vitals.atMs - sinceMs < STALL_MS) return undefined;
  return {
    ...{ ...place, kind: "commit-slow", sinceMs },
    problem: `shard ${shard.name} has been waiting for one commit for ${roughDuration(vitals.atMs - sinceMs)}`,
    remedy: `look at ${vitals.cluster ? "the cluster's database and " : ""}the disk that holds its state`,
  };
}

function wayBack({ cluster }: Vitals, node: string, isSupervised: boolean): string {
  if (cluster) return 'a live worker takes it over once its lease has run out ("millrace cluster status" shows them)';
  return isSupervised ? "its supervisor restarts it" : `start node ${node}, or wait until it has started`;
}

/** Precondition: the shards at both ends are up. */
export function channelFault(atMs: number, from: string, channel: ChannelReading): Finding | undefined {
  const { to: stage, toShard: shard, isConnected, waitingSinceMs: sinceMs, backlogBytes } = channel;
  if (isConnected || sinceMs === undefined || atMs - sinceMs < NOTABLE_MS) return undefined;
  const waiting = `${sized(backlogBytes)} for ${quoted(stage)} have waited for ${roughDuration(atMs - sinceMs)}`;
  return {
    ...{ kind: "channel-stuck", isStall: atMs - sinceMs >= STALL_MS, stage, shard, sinceMs },
    problem: `shard ${from} cannot connect to shard ${shard}, though both are up; ${waiting}`,
    remedy: "check the network between their workers, and that they have the same token and certificates",
  };
}

/** `holdsUp` when the stages upstream wait for it. */
export function sinkFault(atMs: number, { name, shard, sink }: Part, holdsUp: boolean): Finding | undefined {
  if (!sink) return undefined;
  const { trouble, lingers, unwrittenBytes } = sink;
  const sinceMs = trouble?.sinceMs ?? sink.writingSinceMs;
  const waitedMs = atMs - (sinceMs ?? atMs);
  if (!trouble && !holdsUp && waitedMs < NOTABLE_MS) return undefined;
  const found = { kind: "sink-slow", stage: name, shard, sinceMs, isStall: waitedMs >= STALL_MS } as const;
  const subject = `the sink ${quoted(name)}`;
  const backlog = `${sized(unwrittenBytes)} to write${holdsUp ? ", and the stages upstream wait for it" : ""}`;
  if (trouble) {
    const problem = `${subject} has been failing for ${roughDuration(waitedMs)} (${printable(trouble.message)})`;
    const remedy = "mend its destination; it keeps trying, and nothing is lost";
    return { ...found, problem: `${problem}. It has ${backlog}`, remedy };
  }
  if (lingers && !holdsUp) {
    const problem = `${subject} has been gathering or writing a batch for ${roughDuration(waitedMs)}; it has ${backlog}`;
    return {
      ...found,
      isStall: false,
      problem,
      remedy: "it writes once the batch is large or old enough for its options",
    };
  }
  const pace =
    waitedMs < NOTABLE_MS ? "is slower than its input" : `has finished no write for ${roughDuration(waitedMs)}`;
  const remedy = "its destination, or whoever reads there, must take what is written; nothing is lost meanwhile";
  return { ...found, problem: `${subject} ${pace}. It has ${backlog}`, remedy };
}

export function callFault(atMs: number, { type }: StageVitals, part: Part, holdsUp: boolean): Finding | undefined {
  const { name, shard, calls } = part;
  if (!calls?.oldest) return undefined;
  const { key, sinceMs, attempts, lastError } = calls.oldest;
  if (!holdsUp && lastError === undefined && atMs - sinceMs < NOTABLE_MS) return undefined;
  const call = `a call of ${quoted(name)}${key === "" ? "" : ` for ${type === "bolt" ? key : `key ${quoted(key)}`}`}`;
  const failure = lastError === undefined ? "" : ` (attempt ${attempts}; the last failure: ${printable(lastError)})`;
  const line = `${counted(calls.outstanding, "call")} out, and ${counted(calls.waiting, "record")} waiting`;
  return {
    ...{ kind: "call-outstanding", isStall: atMs - sinceMs >= STALL_MS, stage: name, shard, sinceMs },
    problem: `${call} has been outstanding for ${roughDuration(atMs - sinceMs)}${failure}; the stage has ${line}`,
    remedy:
      type === ""
        ? "its service must answer; the call is repeated until it does, and nothing is lost"
        : "the call must return, or run out of `timeout` and retries; if calls are only slow, raise `concurrency`",
  };
}
