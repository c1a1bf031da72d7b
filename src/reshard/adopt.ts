import { BundleWriter } from "../engine/bundle.js";
import { backlogName, channelName, endsOfChannel } from "../engine/edges.js";
import { type Head, headRow, inboxHead, readHead, stageHead } from "../engine/head.js";
import { decodeValue } from "../state/codec/decoder.js";
import { outboxKey } from "../state/row-keys.js";
import { type RowChange, readRequired, type Store } from "../state/store.js";
import { rolesIn } from "./move.js";
import { Outboxes } from "./outboxes.js";
import { type Routes, reroute } from "./routes.js";

/** What a bystander is told of the parents as they halted. It is stored in the encoding of values. */
export interface Handover extends Routes {
  /** For each of its channels to a parent, how many bundles the parent had taken. */
  readonly taken: ReadonlyMap<string, number>;
  /** What the parents had stored for it. It may have taken some, or all. */
  readonly leftovers: readonly { readonly channel: string; readonly first: number; readonly bundles: Uint8Array[] }[];
}

/**
 * Takes a bystander to the layout after a move, in one commit, unless it is there already. What it had not got to the
 * parents heads its channels to their children, and what they had not got to it becomes its backlog.
 * Precondition: the shard is not running.
 */
export async function adopt(store: Store, shard: string, handoverBytes: Uint8Array): Promise<void> {
  const handover = decodeValue(handoverBytes) as Handover;
  const head = readHead(store);
  const layoutVersion = handover.move.after.version;
  if (head.layoutVersion >= layoutVersion) return;
  const { parents } = rolesIn(handover.move);
  const changes: RowChange[] = [];
  const outboxes = new Outboxes(head.outboxes, (change) => changes.push(change));
  redirectOutput(store, head, shard, handover, outboxes);
  inheritInput(head, shard, handover, outboxes);
  const inboxes = head.inboxes.filter(({ channel }) => !parents.includes(endsOfChannel(channel)!.fromShard));
  changes.push(headRow({ ...head, commit: head.commit + 1, layoutVersion, outboxes: outboxes.heads, inboxes }));
  await store.commit(changes);
}

function redirectOutput(store: Store, head: Head, shard: string, handover: Handover, outboxes: Outboxes): void {
  const { parents } = rolesIn(handover.move);
  const feeders = new Map<string, string>();
  for (const outbox of head.outboxes) {
    const { name, batches } = outbox;
    const ends = endsOfChannel(name);
    if (!ends || !parents.includes(ends.toShard)) continue;
    for (let number = Math.max(batches.first, handover.taken.get(name) ?? 0); number < batches.next; number++) {
      const stored = readRequired(store, outboxKey(name, number), `batch ${number} for ${name}`);
      for (const [child, bundle] of reroute(stored, ends, handover)) {
        const channel = channelName(ends.from, shard, ends.to, child, ends.table);
        outboxes.append(channel, bundle);
        feeders.set(channel, ends.from);
      }
    }
    outboxes.delete(outbox);
  }
  // A sender takes it that the last bundle which it stored has its present progress.
  for (const [channel, feeder] of feeders) {
    outboxes.append(channel, new BundleWriter(false).finish(stageHead(head, feeder).output));
  }
}

function inheritInput(head: Head, shard: string, handover: Handover, outboxes: Outboxes): void {
  for (const { channel, first, bundles } of handover.leftovers) {
    const ends = endsOfChannel(channel)!;
    for (const stored of bundles.slice(Math.max(0, inboxHead(head, channel).nextSequence - first))) {
      for (const [, bundle] of reroute(stored, ends, handover)) outboxes.append(backlogName(ends, shard), bundle);
    }
  }
}
