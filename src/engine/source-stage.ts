import { ALL_TIME, countOf, type SourceBatch, type SourceReader, type TimeSpan } from "../model/source.js";
import type { SourceStage as SourcePlan } from "../model/topology.js";
import { copyValue } from "../state/codec/plain-data.js";
import type { SourceReading } from "../vitals/shard-vitals.js";
import { Lead } from "../watermark/lead.js";
import { ENDED, NOT_STARTED } from "../watermark/progress.js";
import { SourceWatermark } from "../watermark/source-watermark.js";
import { BatchEmitter, type FoldRun } from "./batch-emitter.js";
import { type StageHead, stageHead } from "./head.js";
import type { Host } from "./host.js";
import type { Lateness } from "./monitor/lateness.js";
import { readPartitions } from "./monitor/read-partitions.js";
import { Troubles } from "./monitor/troubles.js";
import { checkCutover, openSource } from "./open-source.js";
import { type Partition, Partitions } from "./partitions.js";
import type { PreparedFlow } from "./prepared-flow.js";
import { ShardShare } from "./shard-share.js";
import type { NodeShards } from "./sharding.js";
import { StageOutputs } from "./stage-outputs.js";
import type { DoneBatch, TrackedReader } from "./tracker.js";
import type { Turn } from "./turn.js";

/** They take so much less time than others, and no memory. */
const PACKED_RECORDS_PER_UNIT = 4;

/** One shard's part of a source: chooses which partition to poll and when, and keeps their positions. */
export class SourceStage {
  readonly name: string;
  readonly outputs: StageOutputs;
  /** Called whenever the watermark has moved, record by record. */
  onProgress: () => void = () => {};
  /** Undefined when nothing reads the source's records. */
  preparedFlow: PreparedFlow | undefined;
  /** There is no more to read in this run. */
  exhausted = false;
  /** In this run. */
  batchesTaken = 0;
  /** Set when the shard keeps vitals. */
  lateness: Lateness | undefined;
  readonly #troubles: Troubles;
  readonly #host: Host;
  readonly #plan: SourcePlan;
  readonly #span: TimeSpan;
  readonly #head: StageHead;
  readonly #all: Partitions;
  readonly #watermark: SourceWatermark;
  readonly #lead: Lead;
  readonly #emitter: BatchEmitter;
  #share!: ShardShare;
  #reader: SourceReader<unknown> | undefined;
  /** Under at-least-once, the same as the reader. */
  #tracked: TrackedReader | undefined;
  #names: readonly string[] = [];
  #current: Partition[] = [];
  /** The watermark of the partition that is next, while that is held back for a slower one elsewhere. */
  #heldAt: number | undefined;
  #received: number;
  readonly #acknowledgements: (() => void)[] = [];

  constructor(host: Host, plan: SourcePlan, needsOrigins: boolean) {
    this.name = plan.name;
    this.#host = host;
    this.#plan = plan;
    this.#troubles = new Troubles(host.clock);
    this.#span = plan.span ?? ALL_TIME;
    this.#head = stageHead(host.head, plan.name);
    this.#received = this.#head.received;
    this.outputs = new StageOutputs(this.#head);
    this.#all = new Partitions(host.cache, plan.name);
    this.#watermark = new SourceWatermark(
      this.outputs.progress,
      plan.source.timing,
      this.#span,
      host.limits.clockStepMs,
    );
    this.#emitter = new BatchEmitter(plan, this.outputs, this.#watermark, () => this.onProgress());
    this.#emitter.traces = needsOrigins;
    this.#lead = new Lead(host.limits.turnUnits);
  }

  async open(node: NodeShards): Promise<void> {
    const share = new ShardShare(node, this.#host.name);
    this.#share = share;
    const { wake, warn, cache, clock, tracker } = this.#host;
    const state = cache.shardState(`${this.name}/own`);
    this.exhausted = this.outputs.progress.watermark === ENDED;
    const positions = this.#all.positions();
    const prepare = (value: unknown, timestamp: number | undefined): unknown =>
      timestamp === undefined || this.#emitter.answersFor(timestamp)
        ? (this.preparedFlow?.prepare(value) ?? [])
        : value;
    const noteTrouble = this.#troubles.note;
    const foldsAtOnce = this.#emitter.foldRun !== undefined;
    const context = {
      positions,
      finished: this.exhausted,
      share,
      foldsAtOnce,
      state,
      prepare,
      wake,
      warn,
      noteTrouble,
    };
    if (this.outputs.progress.watermark === NOT_STARTED) checkCutover(this.#plan, clock.now());
    this.#tracked = await tracker?.track(this.#plan, context);
    this.#reader = tracker ? this.#tracked : await openSource(this.#plan, context);
    if (!this.exhausted) this.#refreshPartitions();
  }

  foldRunsWith(foldRun: FoldRun): void {
    this.#emitter.foldRun = foldRun;
  }

  /** True while the watermark can move with the wall clock alone. */
  get followsClock(): boolean {
    const { finite, timing } = this.#plan.source;
    return !this.exhausted && (timing.idleMs !== undefined || (!timing.eventTime && !finite));
  }

  get fractionRead(): number | undefined {
    return this.exhausted ? 1 : this.#reader?.fractionRead?.();
  }

  /** False while a record may still have to be replayed. */
  get drained(): boolean {
    return this.#tracked?.drained ?? true;
  }

  get isHeld(): boolean {
    return this.#heldAt !== undefined;
  }

  /** The lowest watermark of the partitions that have more to read. Infinite when there is none to wait for. */
  get standing(): number {
    const { eventTime, maxDelayMs } = this.#plan.source.timing;
    let lowest = ENDED;
    if (this.exhausted || this.isHeld || !eventTime) return lowest;
    for (const { status, watermark } of this.#current) {
      const hasWatermark = maxDelayMs !== undefined || watermark > this.#span.fromMs;
      if (status === "active" && hasWatermark && watermark < lowest) lowest = watermark;
    }
    return lowest;
  }

  /** True if a partition at `watermark` is ahead of `slowest`, and a turn's worth has been read beyond that. */
  mustWaitFor(slowest: number, watermark = this.#heldAt ?? NOT_STARTED): boolean {
    return slowest < Math.min(watermark, this.#lead.spentBelow) && !this.#plan.source.pushed;
  }

  /** Takes batches until there is none at hand, the budget is spent, or it is too far ahead of `slowestElsewhere`. */
  work(slowestElsewhere: number): void {
    this.#heldAt = undefined;
    if (this.exhausted) return;
    const reader = this.#reader!;
    const { budget } = this.#host;
    const ends = this.#plan.source.finite || !!this.#plan.source.mayEnd;
    this.#refreshPartitions();
    const unread = new Set(this.#current.filter(({ status }) => status !== "ended"));
    // Only a partition that is polled now may pass for idle. The others may have had records since.
    for (const partition of unread) partition.status = "active";
    let ended = this.#current.length - unread.size;
    while (unread.size > 0 && !budget.exhausted) {
      const partition = this.#nextToRead(unread);
      if (this.mustWaitFor(slowestElsewhere, partition.watermark)) {
        this.#heldAt = partition.watermark;
        break;
      }
      const polled = reader.poll(partition.name);
      if (typeof polled === "object") {
        this.#take(partition, polled);
        continue;
      }
      // Reading the others meanwhile would only pile up state that waits for this one.
      if (polled === "loading") break;
      unread.delete(partition);
      if (polled === "ended") ended++;
      if (polled === "ended" && ends) partition.status = "ended";
      else this.#noteEmpty(partition);
    }
    const complete = !reader.live && reader.partitions() === this.#names;
    this.exhausted = complete && ended === this.#current.length;
    this.#watermark.review(this.#current, !ends || !complete, budget.now);
    if (reader.partitions() !== this.#names) this.#host.wake();
    this.onProgress();
  }

  /** In place of `work` while the job is about to stop: what has been read must still get through. */
  windDown(): void {
    for (const partition of this.#current) {
      while (!this.#host.budget.exhausted) {
        const batch = this.#tracked?.pollKept?.(partition.name);
        if (!batch) break;
        this.#take(partition, batch);
      }
    }
  }

  /** Under at-least-once, a position is stored only when every tree before it is done. */
  storeDone(): void {
    if (!this.#tracked) return;
    for (const batch of this.#tracked.takeDone()) this.#storePosition(this.#all.named(batch.partition), batch);
  }

  seal(turn: Turn): StageHead {
    for (const acknowledge of this.#acknowledgements.splice(0)) turn.afterCommit.push(acknowledge);
    return { ...this.#head, ...this.outputs.snapshot(), received: this.#received };
  }

  /** Precondition: the shard keeps vitals. */
  readSource(): SourceReading {
    const rules = { now: this.#host.clock.now(), idleMs: this.#plan.source.timing.idleMs, isHeld: this.isHeld };
    return {
      ...readPartitions(this.#current, rules),
      lateness: this.lateness!.read(),
      fractionRead: this.fractionRead,
      pendingTrees: this.#tracked?.pendingTrees,
      trouble: this.#troubles.present,
    };
  }

  async close(): Promise<void> {
    await this.#reader?.close();
  }

  #refreshPartitions(): void {
    const names = this.#reader!.partitions();
    if (names !== this.#names) {
      this.#current = names.map((name) => this.#all.named(name, this.#share.slotOf(name)));
      this.#watermark.enrol(this.#current);
    }
    this.#names = names;
    this.outputs.progress.sole = this.#reader!.sole && names.length === 1;
  }

  /** The one that holds the watermark back, so that windows close as early as they can. Ties go to the first. */
  #nextToRead(unread: ReadonlySet<Partition>): Partition {
    let next: Partition | undefined;
    for (const partition of unread) if (!next || partition.watermark < next.watermark) next = partition;
    return next!;
  }

  #noteEmpty(partition: Partition): void {
    partition.status = "empty";
    if (partition.emptySince !== undefined) return;
    partition.emptySince = this.#host.budget.now;
    if (this.#plan.source.timing.idleMs !== undefined) this.#all.save(partition);
  }

  #take(partition: Partition, batch: SourceBatch<unknown>): void {
    const { budget } = this.#host;
    const records = countOf(batch) + (batch.rejects?.length ?? 0);
    this.#host.sampler?.noteRead(this.name, partition.slot, records);
    if (!batch.isQuiet) {
      this.#measureLateness(partition, batch);
      this.#watermark.focus(partition, this.#current, budget.now);
      this.#emitter.emit(partition, batch, budget.now);
    }
    if (!this.#tracked) this.#storePosition(partition, batch);
    this.#received += records;
    this.batchesTaken++;
    const spentBefore = budget.spent;
    budget.spendOnInput(batch.packed ? Math.ceil(records / PACKED_RECORDS_PER_UNIT) : records, batch.sizeBytes);
    this.#lead.add(partition.watermark, budget.spent - spentBefore);
  }

  /** Without `maxDelay` there is none to advise on, and history in no order would be the dearest to count. */
  #measureLateness(partition: Partition, { timestamps }: SourceBatch<unknown>): void {
    const { maxDelayMs } = this.#plan.source.timing;
    if (!this.lateness || !timestamps || maxDelayMs === undefined) return;
    // The watermark knows of earlier runs.
    const highest = Math.max(partition.highest, partition.watermark + maxDelayMs);
    partition.highest = this.lateness.addBatch(timestamps, highest, this.#host.budget.now);
  }

  #storePosition(partition: Partition, { position, committed }: Omit<DoneBatch, "partition">): void {
    partition.position = copyValue(position);
    this.#all.save(partition);
    if (committed) this.#acknowledgements.push(committed);
  }
}
