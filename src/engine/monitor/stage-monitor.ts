import { LATE_OUTPUT } from "../../model/topology.js";
import type { RecentRecord, StageReading } from "../../vitals/shard-vitals.js";
import { ENDED } from "../../watermark/progress.js";
import { CallingStage } from "../calling-stage.js";
import { ComputationStage } from "../computation-stage.js";
import { endsOfChannel } from "../edges.js";
import type { StageHead } from "../head.js";
import { SinkStage } from "../sink-stage.js";
import { SourceStage } from "../source-stage.js";
import type { Turn } from "../turn.js";
import type { Outlet, RunningStage } from "../wiring.js";

/** For each output: how many records are kept, and how many are sampled in a second. */
export const RECENT_RECORDS = 10;

/** What is kept of one stage on one shard, beside what it stores. */
export class StageMonitor {
  readonly stage: RunningStage;
  readonly #shard: string;
  readonly #outlets: readonly Outlet[];
  readonly #atOpen: StageHead;
  readonly #recent = new Map<string, RecentRecord[]>();
  #blockedMs = 0;
  #blockedSince: number | undefined;

  constructor(stage: RunningStage, shard: string, outlets: Iterable<Outlet>, atOpen: StageHead) {
    this.stage = stage;
    this.#shard = shard;
    this.#outlets = [...outlets].filter((outlet) => outlet !== stage);
    this.#atOpen = atOpen;
  }

  /** `elapsedMs` is the time by the stopwatch. */
  noteBlocking(elapsedMs: number): void {
    this.#blockedMs += elapsedMs - (this.#blockedSince ?? elapsedMs);
    this.#blockedSince = this.#outlets.some((outlet) => outlet.full) ? elapsedMs : undefined;
  }

  /** The turn's samples are shown once it is synced. */
  seal(turn: Turn, atMs: number): void {
    const samples = this.stage.outputs.takeSamples();
    if (samples.length === 0) return;
    turn.afterCommit.push(() => {
      for (const sample of samples) {
        const kept = this.#recent.get(sample.output) ?? [];
        this.#recent.set(sample.output, [...kept, { ...sample, atMs }].slice(-RECENT_RECORDS));
      }
    });
  }

  /** `head` is as of the last commit. */
  read(head: StageHead, elapsedMs: number): StageReading {
    const { stage } = this;
    const { name, received, produced, output } = head;
    const computation = stage instanceof ComputationStage ? stage : undefined;
    const sink = stage instanceof SinkStage ? stage.readSink() : undefined;
    const lateOf = ({ produced }: StageHead): number => produced[LATE_OUTPUT] ?? 0;
    // Until a shard runs, its sinks are not open, and cannot say whether they are full.
    const full = this.#blockedSince === undefined ? [] : this.#outlets.filter((outlet) => outlet.full);
    return {
      ...{ name, received, produced, sink },
      inThisEpoch: { received: received - this.#atOpen.received, late: lateOf(head) - lateOf(this.#atOpen) },
      inputWatermark: computation ? head.input : output.watermark,
      outputWatermark: output.watermark,
      highest: output.highest,
      isIdle: output.idle,
      backlogBytes: sink?.unwrittenBytes ?? 0,
      blockedBy: full.map((outlet) => this.#blockerOf(outlet)),
      blockedMs: this.#blockedMs + elapsedMs - (this.#blockedSince ?? elapsedMs),
      nextTimer: computation?.nextTimer ?? ENDED,
      nextRecordDue: computation?.nextRecordDue ?? ENDED,
      recent: [...this.#recent.values()].flat(),
      source: stage instanceof SourceStage ? stage.readSource() : undefined,
      calls: stage instanceof CallingStage ? stage.readCalls() : undefined,
    };
  }

  #blockerOf(outlet: Outlet): StageReading["blockedBy"][number] {
    if (outlet instanceof SinkStage || outlet instanceof CallingStage)
      return { stage: outlet.name, shard: this.#shard };
    const { to, toShard } = endsOfChannel(outlet.outbox.name)!;
    return { stage: to, shard: toShard };
  }
}
