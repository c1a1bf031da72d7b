import { inboxHead, outboxHead } from "../engine/head.js";
import { type CutFolder, channelsOf, jobShardsOf } from "./cut.js";

/**
 * Why the shards of a cut could not go on together. Undefined when they could: each is there once, and every
 * channel has one generation and
 *
 *   the sender's first <= the receiver's next <= the sender's next
 *
 * so that nothing which the sender has forgotten is missing from the receiver, and nothing which the receiver has
 * taken would be made again. That is all that a crash of every shard at once leaves true. The weaker
 * guarantees store no bundles, and do without the first half.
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
  for (const { manifest, shards } of folders) {
    if (manifest.pipeline !== folders[0]!.manifest.pipeline) return "its folders belong to different pipelines";
    const absent = manifest.shards.find((name) => !shards.some((shard) => shard.name === name));
    if (absent !== undefined) return `shard ${absent} is missing from its folder`;
  }
  for (const shard of all) {
    if (all.find(({ name }) => name === shard.name) !== shard) return `shard ${shard.name} is there twice`;
    if (shard.head.commit === 0) return `shard ${shard.name} has not committed anything yet`;
  }
  const versions = all.filter(({ head }) => head.epoch > 0).map(({ head }) => head.layoutVersion);
  if (new Set(versions).size > 1) return "its shards are being split or merged";
  return undefined;
}

function faultOfChannels(folders: readonly CutFolder[]): string | undefined {
  const shards = folders.flatMap(({ manifest, shards }) => shards.map((shard) => ({ ...shard, job: manifest.jobId })));
  const storesBundles = folders.every(({ manifest }) => manifest.guarantee === undefined);
  for (const channel of channelsOf(shards)) {
    const sender = shards.find(({ head }) => head.outboxes.some(({ name }) => name === channel));
    const receiver = shards.find(({ head }) => head.inboxes.some((inbox) => inbox.channel === channel));
    // An end that an upgrade has added is in no head until its shard commits.
    const { first, next } = sender ? outboxHead(sender.head, channel).batches : { first: 0, next: 0 };
    const inbox = receiver && inboxHead(receiver.head, channel);
    const taken = inbox?.nextSequence ?? 0;
    if (sender && receiver && sender.generationOf(channel) !== receiver.generationOf(channel)) {
      return `a restore has parted ${sender.name} from ${receiver.name}`;
    }
    if (taken < first && storesBundles)
      return `the sender has forgotten ${first} bundles of ${channel}, and the receiver has ${taken}`;
    if (taken > next) return `the receiver has ${taken} bundles of ${channel}, and the sender ${next}`;
    if (!sender || !inbox) continue;
    if (inbox.senderJob !== sender.job) {
      if (taken > 0) return `the receiver of ${channel} has records from another job's state`;
    } else if (inbox.senderEpoch > sender.head.epoch) {
      return `the receiver of ${channel} has heard a later run of its sender`;
    }
  }
  return undefined;
}
