import { holdsSlot, nodeOfShard } from "../engine/sharding.js";
import { jsonText } from "../formats/output/json-text.js";
import { MillraceError } from "../model/errors.js";
import type { StoredStage } from "../runtime/folder/manifest.js";
import { KeyContents } from "../runtime/stopped/key-contents.js";
import { keysOf } from "../runtime/stopped/stage-contents.js";
import { type StoredStageSummary, summariseStage } from "../runtime/stopped/stage-summary.js";
import { StoppedJob } from "../runtime/stopped/stopped-job.js";
import { slotOf } from "../state/slots.js";
import { usageError } from "./exit.js";
import { keyJson } from "./inspect-json.js";
import { jobText, keyText, stageText } from "./inspect-text.js";
import { print } from "./print.js";

const WRITE_LENGTH = 64 << 10;

export interface Inspection {
  readonly stage: string | undefined;
  readonly key: string | undefined;
  readonly json: boolean;
  readonly limit: number | undefined;
}

/** Prints as it reads, no faster than stdout takes it, so state of any size goes through in bounded memory. */
export function printInspection(folder: string, inspection: Inspection): Promise<void> {
  return StoppedJob.read(folder, async (job) => {
    let unwritten = "";
    for await (const pieces of answer(job, inspection)) {
      for (const piece of pieces) {
        unwritten += piece;
        if (unwritten.length < WRITE_LENGTH) continue;
        if (!(await print(unwritten))) return;
        unwritten = "";
      }
    }
    await print(unwritten);
  });
}

async function* answer(
  job: StoppedJob,
  { stage: name, key, json, limit }: Inspection,
): AsyncIterable<Iterable<string>> {
  const shown = json ? keyJson : keyText;
  if (name === undefined) {
    const stages: StoredStageSummary[] = [];
    for (const stage of job.stages) stages.push(await summariseStage(job, stage));
    const { pipeline, shards } = job.manifest;
    yield [json ? `${jsonText({ pipeline, shards, stages })}\n` : jobText(job.manifest, stages)];
    return;
  }
  const stage = job.stage(name);
  if (key !== undefined) yield shown(await oneKey(job, stage, key));
  else if (json && stage.kind !== "computation") yield [`${jsonText(await summariseStage(job, stage))}\n`];
  else {
    if (!json) yield [stageText(await summariseStage(job, stage))];
    for await (const contents of everyKey(job, stage, limit)) yield shown(contents);
  }
}

async function oneKey(job: StoppedJob, stage: StoredStage, key: string): Promise<KeyContents> {
  if (stage.kind !== "computation") throw usageError(`"${stage.name}" is a ${stage.kind}, and has no keys`);
  const { shards } = nodeOfShard(job.manifest.sharding, stage.place[0]!)!;
  const shard = await job.shard(shards.find((range) => holdsSlot(range, slotOf(key)))!.name);
  const contents = new KeyContents(shard, stage).moveTo(key);
  if (contents.exists) return contents;
  throw new MillraceError("FIX_INPUT", `"${stage.name}" has no state for the key ${JSON.stringify(key)}`);
}

async function* everyKey(
  job: StoppedJob,
  stage: StoredStage,
  limit = Number.POSITIVE_INFINITY,
): AsyncIterable<KeyContents> {
  let count = 0;
  for (const name of stage.place) {
    const shard = await job.shard(name);
    const contents = new KeyContents(shard, stage);
    for await (const keys of keysOf(shard, stage)) {
      for (const key of keys) {
        if (count++ === limit) return;
        yield contents.moveTo(key);
      }
    }
  }
}
