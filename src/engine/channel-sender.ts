import { MillraceError } from "../model/errors.js";
import { generationOfChannel } from "../state/restoration.js";
import type { ChannelReading } from "../vitals/shard-vitals.js";
import { hasMoved, type Progress, progressFrom } from "../watermark/progress.js";
import { type BundleTarget, BundleWriter } from "./bundle.js";
import { endsOfChannel } from "./edges.js";
import { outboxHead } from "./head.js";
import type { Host } from "./host.js";
import type { Ack, Delivery, Link } from "./network.js";
import { BATCH_BYTES, Outbox } from "./outbox.js";
import type { Partials } from "./partials.js";
import type { Emit } from "./stamp.js";
import type { Turn } from "./turn.js";

const FIRST_RETRY_MS = 10;
const LONGEST_RETRY_MS = 250;

export interface ChannelPlan {
  readonly channel: string;
  readonly receiver: string;
  /** The sending stage's output, to be sent in line. Undefined when the reader has no use for it. */
  readonly progress: Progress | undefined;
  readonly withOrigins: boolean;
}

/** The sending end of a channel: commits bundles, then sends and resends them until they are acknowledged. */
export class ChannelSender implements BundleTarget {
  readonly outbox: Outbox;
  readonly #host: Host;
  readonly #plan: ChannelPlan;
  #writer: BundleWriter;
  /** The progress in the last bundle that was stored. */
  #announced: Progress;
  #link: Link<Delivery> | undefined;
  #cancelRetry: (() => void) | undefined;
  #retryMs = FIRST_RETRY_MS;
  /** Zero until the receiver has said, on the present link, where it stands. */
  #creditBytes = 0;
  #receiverEpoch = 0;
  #hasWarned = false;
  /** While it has a backlog: the wall time since which nothing has been acknowledged. */
  #waitingSinceMs: number | undefined;

  constructor(host: Host, plan: ChannelPlan, announced: Progress) {
    this.#host = host;
    this.#plan = plan;
    this.#writer = this.#newWriter();
    const head = outboxHead(host.head, plan.channel);
    this.outbox = new Outbox(host.store, head, host.limits.outboxBytes, host.guarantee === "exactly-once");
    // A channel that an upgrade added has told its receiver nothing yet, and what was not stored may not have arrived.
    this.#announced = this.outbox.committed === 0 || !this.outbox.isStored ? progressFrom() : { ...announced };
  }

  get full(): boolean {
    return this.outbox.isFull(this.#writer.sizeBytes);
  }

  readonly receive: Emit = (key, value, stamp) => this.#bundle.add(key, value, stamp);

  absorb(partials: Partials<Uint8Array>): void {
    this.#bundle.addPartials(partials);
  }

  /** The bundle that the next record goes into. */
  get #bundle(): BundleWriter {
    // The turn's progress holds only after all of its records, so it goes in the last piece alone.
    if (this.#writer.sizeBytes >= BATCH_BYTES) {
      this.#host.budget.spendOnOutput(this.#writer.sizeBytes);
      this.#finishBundle();
    }
    return this.#writer;
  }

  seal(turn: Turn): void {
    const { progress } = this.#plan;
    const moved = progress !== undefined && hasMoved(progress, this.#announced);
    if (moved) this.#announced = { ...progress };
    if (moved || this.#writer.sizeBytes > 0) this.#finishBundle();
    if (this.outbox.endTurn(turn)) turn.afterCommit.push(() => this.#send());
  }

  /** Precondition: the shard's epoch is committed. */
  connect(): void {
    const { channel, receiver } = this.#plan;
    const generation = generationOfChannel(this.#host.store, channel);
    const hello = {
      ...this.#host.identity,
      generation,
      channel,
      first: this.outbox.acknowledged,
      next: this.outbox.committed,
    };
    this.#creditBytes = 0;
    this.outbox.rewind();
    this.#noteWaiting();
    this.#link = this.#host.network.connect(receiver, hello, {
      receive: (ack) => this.#guard(() => this.#onAck(ack)),
      closed: (refusal) => this.#guard(() => this.#onClosed(refusal)),
    });
  }

  readChannel(): ChannelReading {
    const { from, to, toShard, table } = endsOfChannel(this.#plan.channel)!;
    const { committed, acknowledged, sizeBytes: backlogBytes } = this.outbox;
    const isConnected = this.#link !== undefined && this.#creditBytes > 0;
    const backlog = { backlogBundles: committed - acknowledged, backlogBytes, waitingSinceMs: this.#waitingSinceMs };
    return { from, to, toShard, table, isConnected, ...backlog };
  }

  close(): void {
    this.#cancelRetry?.();
    this.#link?.close();
    this.#link = undefined;
  }

  #finishBundle(): void {
    this.outbox.add(this.#writer.finish(this.#announced));
    this.#writer = this.#newWriter();
  }

  #newWriter(): BundleWriter {
    return new BundleWriter(this.#plan.withOrigins, this.#host.tracker?.newClaims());
  }

  #onAck(ack: Ack): void {
    if (ack.epoch < this.#receiverEpoch) {
      this.#leaveStaleReceiver(ack.epoch);
      return;
    }
    this.#receiverEpoch = ack.epoch;
    this.#retryMs = FIRST_RETRY_MS;
    this.#creditBytes = ack.creditBytes;
    if (ack.next > this.outbox.acknowledged) this.#waitingSinceMs = undefined;
    this.outbox.acknowledge(ack.next);
    this.#send();
    this.#host.wake();
  }

  /** The rightful owner may answer next time. If it never does, the warning says why the job stands still. */
  #leaveStaleReceiver(epoch: number): void {
    if (!this.#hasWarned) {
      const stale = `shard ${this.#plan.receiver} answers with epoch ${epoch}, after ${this.#receiverEpoch}`;
      const remedy = "stop any second copy of its state folder, or give it back its latest one";
      this.#host.warn(`${stale}, so ${this.#host.name} sends it nothing; ${remedy}`);
    }
    this.#hasWarned = true;
    this.close();
    this.#onClosed();
  }

  #onClosed(refusal?: string): void {
    this.#link = undefined;
    if (refusal !== undefined) {
      throw new MillraceError("USE_OTHER_STATE", `shard ${this.#plan.receiver} refused ${this.#host.name}: ${refusal}`);
    }
    const { clock } = this.#host;
    this.#cancelRetry = clock.after(this.#retryMs * (0.5 + clock.random() / 2), () => this.connect());
    this.#retryMs = Math.min(2 * this.#retryMs, LONGEST_RETRY_MS);
  }

  #noteWaiting(): void {
    if (this.outbox.acknowledged < this.outbox.committed) this.#waitingSinceMs ??= this.#host.clock.now();
  }

  #send(): void {
    const { outbox } = this;
    this.#noteWaiting();
    while (this.#link && outbox.hasUnread && outbox.inFlightBytes < this.#creditBytes) {
      const sequence = outbox.nextToRead;
      this.#link.send({ sequence, bundle: outbox.readNext() });
    }
  }

  #guard(react: () => void): void {
    try {
      react();
    } catch (error) {
      this.#host.fail(error);
    }
  }
}
