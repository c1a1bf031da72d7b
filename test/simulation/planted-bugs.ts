import { Backlog } from "../../src/engine/backlog.js";
import { Budget } from "../../src/engine/budget.js";
import { type BundleTarget, BundleWriter, readBundle } from "../../src/engine/bundle.js";
import { ChannelReceiver } from "../../src/engine/channel-receiver.js";
import { ChannelSender } from "../../src/engine/channel-sender.js";
import { Floors } from "../../src/engine/floors.js";
import { Outbox } from "../../src/engine/outbox.js";
import { Shard } from "../../src/engine/shard.js";
import { SinkClaims } from "../../src/engine/sink-claims.js";
import { SourceStage } from "../../src/engine/source-stage.js";
import { ClaimList } from "../../src/engine/tracked/claim-list.js";
import { OpenBatches } from "../../src/engine/tracked/open-batches.js";
import type { Turn } from "../../src/engine/turn.js";
import { LocalParent } from "../../src/reshard/local-parent.js";
import { QueueTransfer } from "../../src/reshard/queues.js";
import type { Progress } from "../../src/watermark/progress.js";
import { SimulatedStore } from "./disk.js";
import { Destination } from "./sink.js";

/** Puts a bug in place, and returns the way to take it out again. */
export type Plant = () => () => void;

export function patch<Owner, Name extends keyof Owner>(
  owner: Owner,
  name: Name,
  replace: (original: Owner[Name]) => Owner[Name],
): () => void {
  const original = owner[name];
  owner[name] = replace(original);
  return () => {
    owner[name] = original;
  };
}

function together(...undos: (() => void)[]): () => void {
  return () => {
    for (const undo of undos) undo();
  };
}

/** Whatever a part leaves for after the commit is done as soon as the part is sealed. */
function skipWaitForCommit<Head>(part: { seal(turn: Turn): Head }): () => void {
  return patch(
    part,
    "seal",
    (seal) =>
      function (this: unknown, { changes }) {
        const afterCommit: Turn["afterCommit"] = [];
        const head = seal.call(this, { changes, afterCommit });
        for (const tooSoon of afterCommit) tooSoon();
        return head;
      },
  );
}

export const BUGS = {
  "a bundle is acknowledged before its commit": () => skipWaitForCommit(ChannelReceiver.prototype),

  "a source is acknowledged before its commit": () => skipWaitForCommit(SourceStage.prototype),

  /** The numbering stays right, so that only the records' double effect can give it away. */
  "a bundle that comes twice is run twice": () => {
    const inboxes = new WeakMap<ChannelReceiver, { last: number; repeats: Uint8Array[] }>();
    return together(
      patch(
        ChannelReceiver.prototype,
        "accept",
        (accept) =>
          function (this: ChannelReceiver, hello, link) {
            const peer = accept.call(this, hello, link);
            const inbox = inboxes.get(this) ?? { last: -1, repeats: [] };
            inboxes.set(this, inbox);
            return {
              closed: peer.closed,
              receive(delivery) {
                if (delivery.sequence === inbox.last) inbox.repeats.push(delivery.bundle);
                inbox.last = delivery.sequence;
                peer.receive(delivery);
              },
            };
          },
      ),
      patch(
        ChannelReceiver.prototype,
        "take",
        (take) =>
          function (this: ChannelReceiver, target: BundleTarget) {
            for (const bundle of inboxes.get(this)!.repeats.splice(0)) readBundle(bundle, target);
            take.call(this, target);
          },
      ),
    );
  },

  /** Each bundle is stored behind an empty one that carries its watermark. */
  "a watermark is sent ahead of its bundle": () => {
    const progressOf = new WeakMap<Uint8Array, Progress>();
    return together(
      patch(
        BundleWriter.prototype,
        "finish",
        (finish) =>
          function (this: BundleWriter, progress) {
            const bundle = finish.call(this, progress);
            progressOf.set(bundle, progress);
            return bundle;
          },
      ),
      patch(
        Outbox.prototype,
        "add",
        (add) =>
          function (this: Outbox, batch, ...rest) {
            const progress = progressOf.get(batch);
            if (progress) add.call(this, new BundleWriter(false).finish(progress), ...rest);
            add.call(this, batch, ...rest);
          },
      ),
    );
  },

  /** As LevelDB without `sync: true`: the commit returns, and the disk catches up by itself. */
  "a commit is not synced": () =>
    patch(
      SimulatedStore.prototype,
      "sync",
      (sync) =>
        async function (this: SimulatedStore) {
          void sync.call(this);
        },
    ),

  "a full outbox holds nothing up": () => patch(Outbox.prototype, "isFull", () => () => false),

  "input does not fill a turn": () =>
    patch(
      Budget.prototype,
      "spendOnInput",
      () =>
        function (this: Budget) {
          this.spent ||= 1;
        },
    ),

  "a sender does not resend": () => patch(Outbox.prototype, "rewind", () => () => {}),

  "a sender does not reconnect": () => {
    const connected = new WeakSet<ChannelSender>();
    return patch(
      ChannelSender.prototype,
      "connect",
      (connect) =>
        function (this: ChannelSender) {
          if (!connected.has(this)) connect.call(this);
          connected.add(this);
        },
    );
  },
} satisfies Record<string, Plant>;

export const MOVE_BUGS = {
  /** The channels are taken first, and do not wait for it. */
  "new input overtakes a backlog": () =>
    patch(
      Shard.prototype,
      "work",
      (work) =>
        function (this: Shard) {
          const original = Object.getOwnPropertyDescriptor(Backlog.prototype, "hasWaiting")!;
          Object.defineProperty(Backlog.prototype, "hasWaiting", { ...original, get: () => false });
          work.call(this);
          Object.defineProperty(Backlog.prototype, "hasWaiting", original);
          return work.call(this);
        },
    ),

  "a merge leaves no floors": () => patch(Floors.prototype, "clockOf", () => (_key, watermark) => watermark),

  "a parent's last commits are not followed": () =>
    patch(
      LocalParent.prototype,
      "halt",
      (halt) =>
        async function (this: LocalParent) {
          await halt.call(this);
          await this.read();
        },
    ),

  "a run is given to the children with what has been taken of it": () =>
    patch(QueueTransfer.prototype, "noteHeader", () => () => {}),
} satisfies Record<string, Plant>;

const { finish } = OpenBatches.prototype;

export const GUARANTEE_BUGS = {
  "a sink acknowledges its records before it has written them": () =>
    patch(SinkClaims.prototype, "cover", () => () => {}),

  "a bundle makes no claim": () => patch(ClaimList.prototype, "cover", () => () => {}),

  "a position is stored before its trees are done": () =>
    together(
      patch(
        OpenBatches.prototype,
        "add",
        (add) =>
          function (this: OpenBatches, ...args) {
            const batch = add.apply(this, args);
            finish.call(this, batch);
            return batch;
          },
      ),
      patch(OpenBatches.prototype, "finish", () => () => {}),
    ),

  "a bundle is sent before its commit": () => skipWaitForCommit(ChannelSender.prototype),

  "a sink's batch is stored": () =>
    patch(
      Destination.prototype,
      "connect",
      (connect) =>
        function (this: Destination, life) {
          return { ...connect.call(this, life), survivesLoss: false };
        },
    ),
} satisfies Record<string, Plant>;
