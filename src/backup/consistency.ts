import { type CutFolder, type CutShard, jobShardsOf } from "./cut.js";

/**
 * Why the shards of a cut could not go on together. Undefined when they could: each is there once, all are of one
 * history, and on every channel
 *
 *   the sender's first <= the receiver's next <= the sender's next
 *
 * so that nothing which the sender has forgotten is missing from the receiver, and nothing which the receiver has
 * taken would be made again. That is all that a crash of every shard at once leaves true.
 */
export function faultOfCut(folders: readonly CutFolder[]): string | undefined {
  return faultOfMembers(folders) ?? faultOfChannels(folders);
}

/** The job's shards that the cut lacks. */
export function missingShards(folders: readonly CutFolder[]): string[] {
  const present = new Set(folders.flatMap(({ shards }) => shards.map(({ name }) => name)));
  return [...new Set(folders.flatMap(({ manifest }) => jobShardsOf(manifest)))].filter((name) => !present.has(name));
}

function faultOfMembers(folders: readonly CutFolder[]): string | undefined {
  const [missing] = missingShards(folders);
  if (missing !== undefined) return `shard ${missing} is missing`;
  const all = folders.flatMap(({ shards }) => shards);
  if (all.length === 0) return "it has no shard";
  const [first] = all as [CutShard];
  for (const { manifest, shards } of folders) {
    if (manifest.pipeline !== folders[0]!.manifest.pipeline) return "its folders belong to different pipelines";
    const absent = manifest.shards.find((name) => !shards.some((shard) => shard.name === name));
    if (absent !== undefined) return `shard ${absent} is missing from its folder`;
  }
  for (const shard of all) {
    if (all.find(({ name }) => name === shard.name) !== shard) return `shard ${shard.name} is there twice`;
    if (shard.head.commit === 0) return `shard ${shard.name} has not committed anything yet`;
    if (shard.generation !== first.generation) return `a restore has parted ${first.name} from ${shard.name}`;
  }
  return undefined;
}

function faultOfChannels(folders: readonly CutFolder[]): string | undefined {
  const senders = new Map<string, { first: number; next: number; epoch: number; job: string }>();
  for (const { manifest, shards } of folders) {
    for (const { epoch, outboxes, stages } of shards.map(({ head }) => head)) {
      // A sink's outbox is named for its stage, and has no inbox to match it.
      for (const { name, batches } of outboxes.filter(({ name }) => !stages.some((stage) => stage.name === name))) {
        senders.set(name, { ...batches, epoch, job: manifest.jobId });
      }
    }
  }
  const inboxes = folders.flatMap(({ shards }) => shards).flatMap(({ head }) => head.inboxes);
  const taken = new Map(inboxes.map(({ channel, nextSequence }) => [channel, nextSequence]));
  for (const [channel, { first }] of senders) {
    const next = taken.get(channel) ?? 0;
    if (next < first) return `the sender has forgotten ${first} bundles of ${channel}, and the receiver has ${next}`;
  }
  for (const { channel, nextSequence, senderJob, senderEpoch } of inboxes) {
    const sender = senders.get(channel);
    const made = sender?.next ?? 0;
    if (nextSequence > made) return `the receiver has ${nextSequence} bundles of ${channel}, and the sender ${made}`;
    if (!sender) continue;
    const isSameJob = senderJob === sender.job;
    if (isSameJob && senderEpoch > sender.epoch)
      return `the receiver of ${channel} has heard a later run of its sender`;
    if (!isSameJob && nextSequence > 0) return `the receiver of ${channel} has records from another job's state`;
  }
  return undefined;
}
