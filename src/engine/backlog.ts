import { ENDED, type Progress, progressFrom } from "../watermark/progress.js";
import { type BundleTarget, readBundle } from "./bundle.js";
import type { OutboxHead } from "./head.js";
import type { Host } from "./host.js";
import { Outbox } from "./outbox.js";

/**
 * Bundles for one input of a stage that were under way when their sender was split or merged. They are stored as the
 * outbox of a channel from the shard to itself, and each is deleted by the commit that takes it.
 *
 * Invariant: until they are all taken, nothing else from their feeder is, and the stage's watermark stands still.
 */
export class Backlog {
  readonly outbox: Outbox;
  readonly progress: Progress = progressFrom();
  readonly #host: Host;

  /** Precondition: the outbox is not empty. */
  constructor(host: Host, head: OutboxHead) {
    this.outbox = new Outbox(host.store, head, host.limits.outboxBytes);
    this.#host = host;
  }

  get hasWaiting(): boolean {
    return this.outbox.hasUnread;
  }

  /** As an outlet of the feeder on this shard, it makes that wait its turn. */
  get full(): boolean {
    return this.hasWaiting;
  }

  /** Runs the next bundle. Precondition: `hasWaiting`. */
  take(target: BundleTarget): void {
    const { outbox } = this;
    const bundle = outbox.readNext();
    outbox.acknowledge(outbox.nextToRead);
    this.#host.budget.spendOnInput(readBundle(bundle, target).items, bundle.length);
    if (!this.hasWaiting) this.progress.watermark = ENDED;
  }
}
