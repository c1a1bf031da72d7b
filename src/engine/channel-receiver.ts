import { generationOfChannel } from "../state/restoration.js";
import type { Progress } from "../watermark/progress.js";
import { type BundleTarget, readBundle } from "./bundle.js";
import { type InboxHead, inboxHead } from "./head.js";
import type { Host } from "./host.js";
import type { Ack, Delivery, Hello, Link, Peer } from "./network.js";
import type { Turn } from "./turn.js";

const RESTORE_ALL = "restore every node's state folder from one backup, or start them all afresh";

export const DEAF_PEER: Peer<Delivery> = { receive() {}, closed() {} };

/**
 * The receiving end of a channel. Bundles are numbered, so the dedup key for all of them is one number.
 *
 * Invariant: committed <= taken <= nextNew. Only under the weaker guarantees may the numbers have gaps.
 */
export class ChannelReceiver {
  readonly channel: string;
  /** As of the last bundle taken. */
  readonly progress: Progress;
  readonly #host: Host;
  readonly #waiting: Delivery[] = [];
  #committed: number;
  #taken: number;
  #nextNew: number;
  #senderJob: string;
  #senderEpoch: number;
  #link: Link<Ack> | undefined;

  constructor(host: Host, channel: string) {
    const head = inboxHead(host.head, channel);
    this.channel = channel;
    this.progress = { ...head.progress };
    this.#host = host;
    this.#committed = this.#taken = this.#nextNew = head.nextSequence;
    this.#senderJob = head.senderJob;
    this.#senderEpoch = head.senderEpoch;
  }

  get hasWaiting(): boolean {
    return this.#waiting.length > 0;
  }

  accept(hello: Hello, link: Link<Ack>): Peer<Delivery> {
    const refusal = this.#objectionTo(hello);
    if (refusal !== undefined) {
      link.close(refusal);
      return DEAF_PEER;
    }
    this.close();
    this.#link = link;
    this.#senderJob = hello.job;
    this.#senderEpoch = hello.epoch;
    this.#nextNew = Math.max(this.#nextNew, hello.first);
    this.#acknowledge();
    return {
      receive: (delivery) => this.#onDelivery(delivery),
      closed: () => {
        this.#link = undefined;
      },
    };
  }

  /** Runs the next bundle. Precondition: `hasWaiting`. */
  take(target: BundleTarget): void {
    const { sequence, bundle } = this.#waiting.shift()!;
    const { items, progress } = readBundle(bundle, target, this.#host.tracker);
    Object.assign(this.progress, progress);
    this.#taken = sequence + 1;
    this.#host.budget.spendOnInput(items, bundle.length);
  }

  seal(turn: Turn): InboxHead {
    const nextSequence = this.#taken;
    turn.afterCommit.push(() => {
      if (nextSequence === this.#committed) return;
      this.#committed = nextSequence;
      this.#acknowledge();
    });
    const sender = { senderJob: this.#senderJob, senderEpoch: this.#senderEpoch };
    return { channel: this.channel, nextSequence, progress: { ...this.progress }, ...sender };
  }

  close(): void {
    this.#link?.close();
    this.#link = undefined;
  }

  #objectionTo(hello: Hello): string | undefined {
    const generation = generationOfChannel(this.#host.store, this.channel);
    if (hello.generation !== generation) {
      const [own, senders] = [generation, hello.generation].map((name) => name ?? "never restored");
      return `a restore has parted their states (the receiver's: ${own}; the sender's: ${senders}); ${RESTORE_ALL}`;
    }
    if (hello.first > this.#committed && this.#host.guarantee === "exactly-once") {
      const lost = `bundles ${this.#committed} to ${hello.first - 1} of ${this.channel}`;
      return `it acknowledged ${lost}, and its state no longer has them; ${RESTORE_ALL}`;
    }
    if (hello.job !== this.#senderJob) {
      return this.#nextNew > 0
        ? `it has records from an earlier state folder of the sender; ${RESTORE_ALL}`
        : undefined;
    }
    if (hello.epoch < this.#senderEpoch) {
      const epochs = `it has heard from a later owner of that shard (epoch ${this.#senderEpoch}, not ${hello.epoch})`;
      return `${epochs}; if two copies of one state folder are running stop one, otherwise ${RESTORE_ALL}`;
    }
    if (hello.next < this.#nextNew) {
      return `it has ${this.#nextNew} bundles of ${this.channel}, and the sender only ${hello.next}; ${RESTORE_ALL}`;
    }
    return undefined;
  }

  #onDelivery(delivery: Delivery): void {
    const { sequence } = delivery;
    if (sequence < this.#nextNew) return;
    if (sequence > this.#nextNew) {
      // A bundle was lost. The sender will connect again, and go on from the last acknowledgement.
      this.close();
      return;
    }
    this.#waiting.push(delivery);
    this.#nextNew++;
    this.#host.wake();
  }

  #acknowledge(): void {
    const { identity, limits } = this.#host;
    this.#link?.send({ next: this.#committed, creditBytes: limits.creditBytes, epoch: identity.epoch });
  }
}
