import { millrace } from "../generated/stored.js";
import { invariant } from "../model/errors.js";
import { LEFT_UNWRITTEN, type SealedBatch, type SinkWriter, type StoredSinkPositions } from "../model/sink.js";
import type { SinkStage as SinkPlan } from "../model/topology.js";
import { decodeValue } from "../state/codec/decoder.js";
import { encodeValue } from "../state/codec/encoder.js";
import { copyValue } from "../state/codec/plain-data.js";
import { readRestoration } from "../state/restoration.js";
import type { Table } from "../state/table.js";
import { mergeProgress, type Progress, progressFrom } from "../watermark/progress.js";
import type { BundleTarget, Partials } from "./bundle.js";
import { handlerError, show } from "./handler-error.js";
import { outboxHead, type StageHead, stageHead } from "./head.js";
import type { Host } from "./host.js";
import { BATCH_BYTES, Outbox } from "./outbox.js";
import type { Emit } from "./stamp.js";
import type { Turn } from "./turn.js";

const { SinkBatch } = millrace.v1;

const POSITIONS = "positions";
const MAX_WRITE_BYTES = 8 << 20;

/** A sink on the shard that owns it: commit the output, write it, and only then forget it. */
export class SinkStage implements BundleTarget {
  readonly name: string;
  readonly outbox: Outbox;
  /** For a sink that carries time: the progress of each stream that feeds it, on each shard. */
  readonly inputs: Progress[] = [];
  readonly #input = progressFrom();
  readonly #pipeline: string;
  readonly #host: Host;
  readonly #plan: SinkPlan;
  readonly #head: StageHead;
  readonly #table: Table<StoredSinkPositions>;
  #writer: SinkWriter<unknown> | undefined;
  #received: number;
  #finished: Uint8Array[] = [];
  #finishedBytes = 0;
  /** The writer's position after the last batch that the outbox counts as acknowledged. */
  #written: unknown;
  #writing: Promise<void> | undefined;
  #isReady = true;
  #stopped = false;

  constructor(host: Host, plan: SinkPlan, pipeline: string) {
    this.#pipeline = pipeline;
    this.name = plan.name;
    this.#host = host;
    this.#plan = plan;
    this.#head = stageHead(host.head, plan.name);
    this.#received = this.#head.received;
    this.#table = host.cache.table(`${plan.name}/sink`);
    this.outbox = new Outbox(host.store, outboxHead(host.head, plan.name), host.limits.outboxBytes);
  }

  async open(newJob: boolean): Promise<void> {
    const stored = copyValue(this.#table.get(POSITIONS));
    const restoration = readRestoration(this.#host.store);
    const isJustRestored = restoration?.epoch === this.#host.head.epoch;
    this.#writer = await this.#plan.sink.open({
      name: `${this.#pipeline}/${this.name}`,
      warn: this.#host.warn,
      newJob,
      stored,
      restoration: isJustRestored ? restoration : undefined,
      state: this.#host.cache.shardState(`${this.name}/own`),
    });
    this.#written = stored ? stored.written : copyValue(this.#writer.position);
    if (!stored || isJustRestored) this.#storePositions();
    this.#isReady = this.#writer.ready === undefined;
    this.#writer.ready?.then(() => {
      this.#isReady = true;
      this.#host.wake();
    }, this.#onFailure);
  }

  get full(): boolean {
    return !this.#isReady || this.outbox.isFull(this.#finishedBytes + this.#writer!.openBytes);
  }

  readonly receive: Emit = (key, value, stamp) => {
    this.#received++;
    try {
      this.#writer!.add(value, key, stamp);
    } catch (error) {
      throw handlerError(`sink ${JSON.stringify(this.name)}`, key, `record ${show(value)}`, error);
    }
    this.#finishIfLarge();
  };

  absorb({ recordCount, byKey }: Partials): void {
    const writer = this.#writer!;
    invariant(byKey instanceof Uint8Array && writer.addEncoded !== undefined, "the sink takes what it has encoded");
    this.#received += recordCount;
    writer.addEncoded(byKey);
    this.#finishIfLarge();
  }

  seal(turn: Turn): StageHead {
    if (this.inputs.length > 0) {
      mergeProgress(this.#input, this.inputs);
      this.#writer!.advance?.(this.#input.watermark, this.#input.highest);
    }
    this.#finishBatch();
    for (const batch of this.#finished) this.outbox.add(batch, turn);
    if (this.#finished.length > 0) turn.afterCommit.push(() => void this.flush());
    if (this.#finished.length > 0 || this.outbox.untidy) this.#storePositions();
    this.#finished = [];
    this.#finishedBytes = 0;
    return { ...this.#head, received: this.#received };
  }

  /** Writes what is committed. Resolves when that is done, or has failed and the host has been told. */
  flush(): Promise<void> {
    if (!this.#writing && this.#hasUnwritten) this.#writing = this.#writeAll();
    return this.#writing ?? Promise.resolve();
  }

  /** From now on, a destination that is out of reach is not waited for. */
  hurry(): void {
    this.#writer?.hurry?.();
  }

  /** Resolves once no write is under way. The rest stays stored, for the sink's next owner. */
  async halt(): Promise<void> {
    this.#stopped = true;
    this.hurry();
    await this.#writing;
  }

  async close(): Promise<void> {
    this.hurry();
    await this.#writing;
    this.#stopped = true;
    await this.#writer?.close();
  }

  readonly #onFailure = (error: unknown): void => {
    this.#stopped = true;
    if (error !== LEFT_UNWRITTEN) this.#host.fail(error);
  };

  #finishIfLarge(): void {
    const { openBytes } = this.#writer!;
    if (openBytes < BATCH_BYTES) return;
    this.#host.budget.spendOnOutput(openBytes);
    this.#finishBatch();
  }

  #finishBatch(): void {
    const payload = this.#writer!.seal();
    if (!payload) return;
    // With the large field written last, it is copied once.
    const start = SinkBatch.encode({ position: encodeValue(this.#writer!.position) });
    const batch = SinkBatch.encode({ payload }, start).finish(true);
    this.#finished.push(batch);
    this.#finishedBytes += batch.length;
  }

  get #hasUnwritten(): boolean {
    return !this.#stopped && this.outbox.hasUnread;
  }

  async #writeAll(): Promise<void> {
    do {
      await this.#writeSome().catch(this.#onFailure);
    } while (this.#hasUnwritten);
    this.#writing = undefined;
  }

  async #writeSome(): Promise<void> {
    const { outbox } = this;
    const batches: SealedBatch[] = [];
    while (outbox.hasUnread && outbox.inFlightBytes < MAX_WRITE_BYTES) {
      const { payload, position } = SinkBatch.decode(outbox.readNext());
      batches.push({ payload, position: decodeValue(position) });
    }
    await this.#writer!.write(batches);
    this.#written = batches.at(-1)!.position;
    outbox.acknowledge(outbox.nextToRead);
    this.#host.wake();
  }

  #storePositions(): void {
    this.#table.set(POSITIONS, copyValue({ written: this.#written, committed: this.#writer!.position }));
  }
}
