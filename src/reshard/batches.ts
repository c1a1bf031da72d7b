import { backlogName, endsOfChannel } from "../engine/edges.js";
import { inboxHead, type OutboxHead } from "../engine/head.js";
import type { Handover } from "./adopt.js";
import type { Child } from "./child.js";
import type { HaltedParent } from "./halted-parent.js";
import { type Routes, reroute } from "./routes.js";

/** Moves those of the parents' outboxes that stay among the children: the sinks', and the channels between parents. */
export async function moveBatches(
  parents: readonly HaltedParent[],
  children: readonly Child[],
  routes: Routes,
): Promise<void> {
  const append = async (child: Child, outbox: string, batch: Uint8Array): Promise<void> => {
    child.outboxes.append(outbox, batch);
    await child.commitIfFull();
  };
  const move = async (sender: HaltedParent, outbox: OutboxHead): Promise<void> => {
    const ends = endsOfChannel(outbox.name);
    if (!ends) {
      const heir = children.find((child) => child.parents[0]!.name === sender.range.name)!;
      for await (const batch of sender.batches(outbox)) await append(heir, outbox.name, batch);
      return;
    }
    const receiver = parents.find(({ range }) => range.name === ends.toShard);
    if (!receiver) return;
    for await (const stored of sender.batches(outbox, inboxHead(receiver.head, outbox.name).nextSequence)) {
      for (const [name, bundle] of reroute(stored, ends, routes)) {
        await append(children.find((child) => child.name === name)!, backlogName(ends, name), bundle);
      }
    }
  };
  // What is left from an earlier move goes first.
  for (const backlogs of [true, false]) {
    for (const sender of parents) {
      const isBacklog = ({ name }: OutboxHead): boolean => endsOfChannel(name)?.toShard === sender.range.name;
      for (const outbox of sender.head.outboxes) if (isBacklog(outbox) === backlogs) await move(sender, outbox);
    }
  }
}

export async function handoverFor(
  bystander: string,
  parents: readonly HaltedParent[],
  routes: Routes,
): Promise<Handover> {
  const taken = new Map<string, number>();
  const leftovers: Handover["leftovers"][number][] = [];
  for (const parent of parents) {
    for (const { channel, nextSequence } of parent.head.inboxes) {
      if (endsOfChannel(channel)!.fromShard === bystander) taken.set(channel, nextSequence);
    }
    for (const outbox of parent.head.outboxes) {
      if (endsOfChannel(outbox.name)?.toShard !== bystander) continue;
      const bundles: Uint8Array[] = [];
      for await (const bundle of parent.batches(outbox)) bundles.push(new Uint8Array(bundle));
      leftovers.push({ channel: outbox.name, first: outbox.batches.first, bundles });
    }
  }
  return { ...routes, taken, leftovers };
}
