import type { SourceContext, SourceReader, SourceStatus } from "../../model/source.js";
import type { SourceStage } from "../../model/topology.js";
import { copyValue } from "../../state/codec/plain-data.js";
import { BLOCK_TREES, nthBlock } from "../../tracking/tree-ids.js";
import type { Verdicts } from "../../tracking/update.js";
import type { DoneBatch, TrackedBatch } from "../tracker.js";
import { type OpenBatch, OpenBatches } from "./open-batches.js";
import { beforeEnd, type RootContext, type RootReader } from "./root.js";

/** A death is noticed at once, so this is only for one that was missed. It doubles while nothing gets through. */
const FIRST_TIMEOUT_MS = 30_000;
export const LONGEST_TIMEOUT_MS = 600_000;

/**
 * A source whose every batch is the root of a tree. It keeps no record: to replay, it opens the source again at the
 * positions up to which everything is done. Full outboxes bound what is pending.
 */
export class BatchRoots implements RootReader {
  readonly #root: RootContext;
  readonly #plan: SourceStage;
  readonly #context: SourceContext;
  readonly #positions: Map<string, unknown>;
  readonly #open = new OpenBatches();
  /** By block, the oldest first. */
  readonly #pending = new Map<number, OpenBatch>();
  readonly #ended = new Set<string>();
  #reader: SourceReader<unknown>;
  #names: readonly string[] = [];
  #blocksUsed = 0;
  #mustRewind = false;
  #rewinding: Promise<void> | undefined;
  #timeoutMs = FIRST_TIMEOUT_MS;
  #cancelWatch: (() => void) | undefined;

  constructor(root: RootContext, reader: SourceReader<unknown>, plan: SourceStage, context: SourceContext) {
    this.#root = root;
    this.#reader = reader;
    this.#plan = plan;
    this.#context = context;
    this.#positions = new Map(context.positions);
  }

  get sole(): boolean {
    return this.#reader.sole;
  }

  get live(): boolean {
    return !this.drained || this.#reader.live;
  }

  get pendingTrees(): number {
    return this.#pending.size;
  }

  get drained(): boolean {
    return this.#open.isEmpty && !this.#mustRewind;
  }

  partitions(): readonly string[] {
    if (!this.#mustRewind) this.#names = this.#reader.partitions();
    return this.#names;
  }

  poll(partition: string): TrackedBatch | SourceStatus {
    if (this.#mustRewind) return "loading";
    const polled = this.#ended.has(partition) ? "ended" : this.#reader.poll(partition);
    if (polled === "ended" && this.#plan.source.finite) this.#ended.add(partition);
    if (typeof polled !== "object") return polled === "ended" && !this.drained ? "empty" : polled;
    const { host, index, anchoring } = this.#root;
    const block = nthBlock(index, host.identity.epoch, this.#blocksUsed++);
    this.#pending.set(block, this.#open.add(partition, polled));
    if (!this.#cancelWatch) this.#watchOldest();
    return withTree(polled, anchoring([block * BLOCK_TREES]));
  }

  takeDone(): readonly DoneBatch[] {
    const done = this.#open.takeDone();
    for (const { partition, position } of done) this.#positions.set(partition, position);
    if (this.#mustRewind) this.#rewinding ??= this.#rewind().catch(this.#root.host.fail);
    return done;
  }

  /** A tree that has failed waits for the timeout, since a replay would take every later batch with it. */
  hear({ done }: Verdicts): void {
    for (let at = 0; at < done.length; at += 2) {
      const batch = this.#pending.get(done[at]!);
      if (batch) this.#open.finish(batch);
      this.#pending.delete(done[at]!);
    }
  }

  replayAll(): void {
    if (this.#pending.size === 0) return;
    this.#pending.clear();
    this.#open.abandon();
    this.#mustRewind = true;
  }

  fractionRead(): number | undefined {
    return this.#mustRewind ? undefined : this.#reader.fractionRead?.();
  }

  async close(): Promise<void> {
    this.#cancelWatch?.();
    await this.#rewinding;
    // Still set only if opening has failed, and then the old reader is closed already.
    if (!this.#rewinding) await this.#reader.close();
  }

  async #rewind(): Promise<void> {
    await this.#reader.close();
    const positions = new Map(Array.from(this.#positions, ([name, position]) => [name, copyValue(position)]));
    this.#reader = await this.#plan.source.open({ ...this.#context, positions });
    this.#ended.clear();
    this.#mustRewind = false;
    this.#rewinding = undefined;
    this.#root.host.wake();
  }

  /** It is how long one tree stays the oldest that counts, so a long queue that moves is never replayed. */
  #watchOldest(): void {
    const { clock, wake, warn } = this.#root.host;
    const [oldest] = this.#pending.keys();
    this.#cancelWatch = undefined;
    if (oldest === undefined) return;
    this.#cancelWatch = clock.after(this.#timeoutMs, () => {
      const isStuck = this.#pending.has(oldest);
      if (isStuck) {
        warn(`records of "${this.#plan.name}" are not through after ${this.#timeoutMs / 1000} s, and are read again`);
        this.replayAll();
        wake();
      }
      this.#timeoutMs = isStuck ? Math.min(2 * this.#timeoutMs, LONGEST_TIMEOUT_MS) : FIRST_TIMEOUT_MS;
      this.#watchOldest();
    });
  }
}

/** A batch may be an instance of a class, so its methods are called on itself. */
function withTree(batch: TrackedBatch, anchoring: TrackedBatch["anchoring"]): TrackedBatch {
  const { values, prepared, timestamps, dues, keys, rejects, sizeBytes, position } = batch;
  return {
    ...{ values, prepared, timestamps, dues, keys, rejects, sizeBytes, position, anchoring },
    watermark: beforeEnd(batch.watermark),
    locate: batch.locate.bind(batch),
    whole: batch.whole?.bind(batch),
    trace: batch.trace?.bind(batch),
  };
}
