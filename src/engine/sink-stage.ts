import { millrace } from "../generated/stored.js";
import { invariant } from "../model/errors.js";
import {
  LEFT_UNWRITTEN,
  type SealedBatch,
  type SinkBacklog,
  type SinkWriter,
  type StoredSinkPositions,
} from "../model/sink.js";
import type { SinkStage as SinkPlan } from "../model/topology.js";
import { decodeValue } from "../state/codec/decoder.js";
import { encodeValue } from "../state/codec/encoder.js";
import { copyValue } from "../state/codec/plain-data.js";
import { readRestoration } from "../state/restoration.js";
import type { Table } from "../state/table.js";
import type { SinkReading } from "../vitals/shard-vitals.js";
import { ENDED, mergeProgress, type Progress, progressFrom } from "../watermark/progress.js";
import type { BundleTarget } from "./bundle.js";
import { handlerError, show } from "./handler-error.js";
import { outboxHead, type StageHead, stageHead } from "./head.js";
import type { Host } from "./host.js";
import { Troubles } from "./monitor/troubles.js";
import { BATCH_BYTES, Outbox } from "./outbox.js";
import type { Partials } from "./partials.js";
import { SinkClaims } from "./sink-claims.js";
import { SinkLetters } from "./sink-letters.js";
import { StageOutputs } from "./stage-outputs.js";
import type { Emit } from "./stamp.js";
import type { Turn } from "./turn.js";

const { SinkBatch } = millrace.stored.v1;

const POSITIONS = "positions";
const MAX_WRITE_BYTES = 8 << 20;

/** A sink on the shard that owns it: commit the output, write it, and only then forget it. */
export class SinkStage implements BundleTarget {
  readonly name: string;
  readonly outbox: Outbox;
  readonly outputs: StageOutputs;
  readonly letters: SinkLetters;
  /** Something reads the sink's dead letters. */
  hasReaders = false;
  /** For a sink that follows time: the progress of each stream that feeds it, on each shard. */
  readonly inputs: Progress[] = [];
  readonly #input = progressFrom();
  readonly #pipeline: string;
  readonly #host: Host;
  readonly #plan: SinkPlan;
  readonly #head: StageHead;
  readonly #table: Table<StoredSinkPositions>;
  readonly #claims: SinkClaims | undefined;
  readonly #troubles: Troubles;
  /** While it has something to write, or is not ready: the wall time since which nothing has become durable. */
  #writingSinceMs: number | undefined;
  #writer: SinkWriter<unknown> | undefined;
  #received: number;
  /** The writer's position after the last batch that the outbox counts as acknowledged. */
  #written: unknown;
  /** And after the last that it has given out. */
  #lastRead: unknown;
  #writing: Promise<void> | undefined;
  #isReady = true;
  #stopped = false;
  #isClosing = false;

  constructor(host: Host, plan: SinkPlan, pipeline: string) {
    this.#pipeline = pipeline;
    this.name = plan.name;
    this.#host = host;
    this.#plan = plan;
    this.#troubles = new Troubles(host.clock);
    this.#head = stageHead(host.head, plan.name);
    this.#received = this.#head.received;
    this.#table = host.cache.table(`${plan.name}/sink`);
    const isStored = host.guarantee === "exactly-once" || !plan.sink.survivesLoss;
    this.outbox = new Outbox(host.store, outboxHead(host.head, plan.name), host.limits.outboxBytes, isStored);
    this.#claims = host.tracker && new SinkClaims(host.tracker, this.outbox);
    this.outputs = new StageOutputs(this.#head);
    this.letters = new SinkLetters(host, plan.name, this.outbox, this.outputs);
  }

  async open(newJob: boolean): Promise<void> {
    const stored = copyValue(this.#table.get(POSITIONS));
    const restoration = readRestoration(this.#host.store);
    const isJustRestored = restoration?.epoch === this.#host.head.epoch;
    const losesBatches = !this.outbox.isStored;
    this.#writer = await this.#plan.sink.open({
      name: `${this.#pipeline}/${this.name}`,
      warn: this.#host.warn,
      noteTrouble: this.#troubles.note,
      setAside: this.letters.add,
      newJob,
      stored,
      losesBatches,
      restoration: isJustRestored ? restoration : undefined,
      state: this.#host.cache.shardState(`${this.name}/own`),
    });
    this.#written = stored && !losesBatches ? stored.written : copyValue(this.#writer.position);
    if (!stored || isJustRestored || losesBatches) this.#storePositions();
    this.#isReady = this.#writer.ready === undefined;
    if (!this.#isReady) this.#writingSinceMs = this.#host.clock.now();
    this.#writer.ready?.then(() => {
      this.#isReady = true;
      if (!this.#writing) this.#writingSinceMs = undefined;
      this.#host.wake();
    }, this.#onFailure);
  }

  get full(): boolean {
    return !this.#isReady || this.outbox.isFull(this.#writer!.openBytes);
  }

  readonly receive: Emit = (key, value, stamp) => {
    this.#received++;
    this.#claims?.cover();
    try {
      this.#writer!.add(value, key, stamp);
    } catch (error) {
      throw handlerError(`sink ${JSON.stringify(this.name)}`, key, `record ${show(value)}`, error);
    }
    this.#finishIfLarge();
  };

  absorb({ recordCount, byKey, claims }: Partials): void {
    const writer = this.#writer!;
    invariant(byKey instanceof Uint8Array && writer.addEncoded !== undefined, "the sink takes what it has encoded");
    this.#received += recordCount;
    writer.addEncoded(byKey);
    this.#claims?.adopt(claims!);
    this.#finishIfLarge();
  }

  /** Takes note of the inputs' progress. Precondition: the stages upstream have passed on what they held back. */
  endTurn(): void {
    if (this.inputs.length > 0) mergeProgress(this.#input, this.inputs);
    if (!this.hasReaders) return;
    this.letters.follow(this.#input, this.outbox.nextToAdd + (this.#writer!.openBytes > 0 ? 1 : 0));
  }

  seal(turn: Turn): StageHead {
    const writer = this.#writer!;
    if (this.inputs.length > 0) writer.advance?.(this.#input.watermark, this.#input.highest);
    this.#finishBatch();
    this.#claims?.endTurn();
    const hasBatches = this.outbox.endTurn(turn);
    if (hasBatches) turn.afterCommit.push(() => void this.flush());
    if (hasBatches || this.outbox.untidy) this.#storePositions();
    if (writer.nudge) {
      const hasEnded = this.#input.watermark === ENDED;
      turn.afterCommit.push(() => writer.nudge!(hasEnded || this.outbox.isFull(0)));
    }
    this.letters.seal(turn);
    return { ...this.#head, received: this.#received, ...this.outputs.snapshot() };
  }

  /** Writes what is committed. Resolves when that is done, or has failed and the host has been told. */
  flush(): Promise<void> {
    if (!this.#writing && this.#hasUnwritten) this.#writing = this.#writeAll();
    return this.#writing ?? Promise.resolve();
  }

  readSink(): SinkReading {
    const { present: trouble, last: lastFailure } = this.#troubles;
    const writing = { unwrittenBytes: this.outbox.sizeBytes, writingSinceMs: this.#writingSinceMs };
    return { ...writing, lingers: !!this.#plan.sink.lingers, trouble, lastFailure };
  }

  /** Nothing more will come in this run, though the input may not have ended. */
  press(): void {
    this.#writer!.nudge?.(true);
  }

  /** From now on, a destination that is out of reach is not waited for. */
  hurry(): void {
    this.letters.abandon();
    this.#writer?.hurry?.();
  }

  /** Resolves once no write is under way. The rest stays stored, for the sink's next owner. */
  async halt(): Promise<void> {
    this.#stopped = true;
    this.hurry();
    await this.#writing;
  }

  async close(): Promise<void> {
    this.#isClosing = true;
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
    const { openBytes, isBatchFull } = this.#writer!;
    if (openBytes < BATCH_BYTES && !isBatchFull) return;
    this.#host.budget.spendOnOutput(openBytes);
    this.#finishBatch();
  }

  #finishBatch(): void {
    const payload = this.#writer!.seal();
    if (!payload) return;
    // With the large field written last, it is copied once.
    const start = SinkBatch.encode({ position: encodeValue(this.#writer!.position) });
    this.outbox.add(SinkBatch.encode({ payload }, start).finish(true));
  }

  get #hasUnwritten(): boolean {
    return !this.#stopped && this.outbox.hasUnread;
  }

  async #writeAll(): Promise<void> {
    this.#writingSinceMs ??= this.#host.clock.now();
    do {
      await this.#writeSome().catch(this.#onFailure);
    } while (this.#hasUnwritten);
    this.#writing = this.#writingSinceMs = undefined;
  }

  async #writeSome(): Promise<void> {
    const { outbox } = this;
    const batches: SealedBatch[] = [];
    while (outbox.hasUnread && outbox.inFlightBytes < MAX_WRITE_BYTES) batches.push(this.#readNext());
    await this.#writer!.write(batches, this.#backlog);
    this.#acknowledge(outbox.nextToRead, this.#lastRead);
  }

  readonly #backlog: SinkBacklog = {
    take: () => {
      if (this.#stopped || this.#isClosing) throw LEFT_UNWRITTEN;
      return this.outbox.hasUnread ? this.#readNext() : undefined;
    },
    acknowledge: (batches) => this.#acknowledge(this.outbox.acknowledged + batches.length, batches.at(-1)!.position),
  };

  #readNext(): SealedBatch {
    const { payload, position } = SinkBatch.decode(this.outbox.readNext());
    this.#lastRead = decodeValue(position);
    return { payload, position: this.#lastRead };
  }

  #acknowledge(next: number, position: unknown): void {
    this.#written = position;
    this.#writingSinceMs = this.#host.clock.now();
    this.outbox.acknowledge(next);
    this.#claims?.releaseWritten();
    this.#host.wake();
  }

  #storePositions(): void {
    this.#table.set(POSITIONS, copyValue({ written: this.#written, committed: this.#writer!.position }));
  }
}
