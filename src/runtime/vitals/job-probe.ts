import { type Layout, shardsOf } from "../../engine/layout.js";
import { outlineOf } from "../../engine/outline.js";
import { MillraceError, messageOf } from "../../model/errors.js";
import { DEFAULT_GUARANTEE } from "../../model/guarantee.js";
import type { Topology } from "../../model/topology.js";
import { addUp } from "../../vitals/add-up.js";
import type { ClusterVitals, JobProbe, KeyDetails, ShardVitals, Vitals, WorkerVitals } from "../../vitals/vitals.js";
import type { Post, Testimony } from "../../vitals/witness.js";
import { quoted } from "../../vitals/words.js";

/** How long another process has to answer. One that is busy answers between two slices of its work. */
const TESTIMONY_MS = 2000;
/** A key is read as a turn ends, and shown once that turn is synced. */
const KEY_MS = 8000;

/** A job as one of its processes knows it. Each function is asked afresh for each look. */
export interface Survey {
  readonly topology: Topology;
  layout(): Layout;
  posts(): readonly Post[];
  cluster?(): ClusterVitals;
}

interface Hearing {
  readonly worker: WorkerVitals;
  readonly shards: Testimony["shards"];
}

export function probeOf(survey: Survey): JobProbe {
  return {
    vitals: async () => vitalsOf(survey, survey.posts(), () => true),
    async ownVitals(): Promise<Vitals> {
      const posts = survey.posts().filter(({ isElsewhere }) => !isElsewhere);
      return vitalsOf(survey, posts, (shard) => posts.some(({ shards }) => shards.includes(shard)));
    },
    key: (stage, key) => keyOf(survey, stage, key),
  };
}

/** Workers that leave in good order would pass for shards that are down, so a job that is stopping says that instead. */
export function untilStopping(probe: JobProbe, stopping: AbortSignal): JobProbe {
  const vitals = async (): Promise<Vitals> => {
    const seen = await probe.vitals();
    if (stopping.aborted) throw new Error("the job is stopping");
    return seen;
  };
  return { ...probe, vitals };
}

async function vitalsOf(survey: Survey, posts: readonly Post[], isWanted: (shard: string) => boolean): Promise<Vitals> {
  const { topology } = survey;
  const layout = survey.layout();
  // Taken first, so that waiting for one worker does not lengthen the waits that the others tell of.
  const atMs = Date.now();
  const hearings = await Promise.all(posts.map(hear));
  const outlines = outlineOf(topology, layout);
  const shards = shardsOf(layout)
    .filter(isWanted)
    .map((name): ShardVitals => {
      const { node } = outlines.find((outline) => outline.shards.includes(name))!;
      const host = hearings.find(({ worker }) => worker.shards.includes(name));
      const reading = host?.shards.find((shard) => shard.name === name);
      if (reading) return { ...reading, node, isUp: true };
      const problem = host ? (host.worker.problem ?? "it is being opened or moved") : "no worker has it";
      return { name, node, isUp: false, problem };
    });
  return {
    ...{ job: topology.name, guarantee: topology.guarantee ?? DEFAULT_GUARANTEE, atMs, shards },
    stages: addUp(outlines, shards, (stage, key) => layout.ownerOf(stage, key)),
    workers: hearings.map(({ worker }) => worker),
    cluster: survey.cluster?.(),
  };
}

async function hear({ witness, isElsewhere: _, ...known }: Post): Promise<Hearing> {
  const absent = (problem: string): Hearing => ({ worker: { ...known, isUp: false, problem }, shards: [] });
  if (typeof witness === "string") return absent(witness);
  try {
    const { process, shards } = await within(TESTIMONY_MS, witness.testify(), "its process");
    return { worker: { ...known, isUp: true, process }, shards };
  } catch (error) {
    return absent(messageOf(error));
  }
}

async function keyOf(survey: Survey, stage: string, key: string): Promise<KeyDetails> {
  const names = survey.topology.stages.filter(({ kind }) => kind === "computation").map(({ name }) => name);
  if (!names.includes(stage)) {
    const those = names.length > 0 ? `those that do are ${names.map(quoted).join(", ")}` : "none of this job does";
    throw new MillraceError("FIX_USAGE", `no stage ${quoted(stage)} keeps state by key; ${those}`);
  }
  const shard = survey.layout().ownerOf(stage, key);
  const witness = survey.posts().find(({ shards }) => shards.includes(shard))?.witness ?? "no worker has it";
  if (typeof witness === "string") throw new Error(`shard ${shard} is down: ${witness}`);
  return within(KEY_MS, witness.describeKey(shard, stage, key), `shard ${shard}`);
}

function within<Answer>(limitMs: number, answer: Promise<Answer>, who: string): Promise<Answer> {
  return new Promise((resolve, reject) => {
    const giveUp = (): void => reject(new Error(`${who} did not answer within ${limitMs / 1000}s`));
    // If it is this process that was held up, the answer may be waiting to be read.
    const timeout = setTimeout(() => setImmediate(giveUp), limitMs).unref();
    answer.then(resolve, reject).finally(() => clearTimeout(timeout));
  });
}
