import { HistogramRecorder, LATENCY_BOUNDS_MS } from "../../vitals/histogram.js";
import type { ShardReading } from "../../vitals/shard-vitals.js";
import { CombiningHop } from "../combining/combining-hop.js";
import { ComputationStage } from "../computation-stage.js";
import { type Head, stageHead } from "../head.js";
import type { Host } from "../host.js";
import { SourceStage } from "../source-stage.js";
import type { Turn } from "../turn.js";
import type { Wiring } from "../wiring.js";
import type { KeyCensus } from "./key-census.js";
import { Lateness } from "./lateness.js";
import { RECENT_RECORDS, StageMonitor } from "./stage-monitor.js";

const SAMPLING_PERIOD_MS = 1000;
/** Hot keys are those of this period and the one before. */
const CENSUS_PERIOD_MS = 30_000;

/** Keeps a shard's vitals. It is called for each slice and turn, never for a record, and decides no result. */
export class ShardMonitor {
  readonly #host: Host;
  readonly #wiring: Wiring;
  readonly #stopwatch: () => number;
  readonly #stages: StageMonitor[];
  readonly #censuses: [stage: string, census: KeyCensus][] = [];
  readonly #commitLatency = new HistogramRecorder(LATENCY_BOUNDS_MS);
  readonly #inputToCommit = new HistogramRecorder(LATENCY_BOUNDS_MS);
  #committingSinceMs: number | undefined;
  // These four are by the stopwatch.
  #sliceBegan = 0;
  #workBegan: number | undefined;
  #samplingBegan = Number.NEGATIVE_INFINITY;
  #censusBegan = Number.NEGATIVE_INFINITY;

  constructor(host: Host, wiring: Wiring, stopwatch: () => number) {
    this.#host = host;
    this.#wiring = wiring;
    this.#stopwatch = stopwatch;
    this.#stages = wiring.stages.map(
      (stage) => new StageMonitor(stage, host.name, wiring.outletsOf.get(stage)!, stageHead(host.head, stage.name)),
    );
    for (const stage of wiring.stages) {
      if (stage instanceof SourceStage) stage.lateness = new Lateness();
      if (stage instanceof ComputationStage) this.#censuses.push([stage.name, stage.census]);
      for (const [reader, hop] of wiring.hopsFrom.get(stage)!) {
        if (hop instanceof CombiningHop) this.#censuses.push([reader.name, hop.census]);
      }
    }
  }

  beginSlice(): void {
    const elapsedMs = this.#stopwatch();
    this.#sliceBegan = elapsedMs;
    this.#ageCensuses(elapsedMs);
    if (elapsedMs - this.#samplingBegan < SAMPLING_PERIOD_MS) return;
    this.#samplingBegan = elapsedMs;
    for (const { stage } of this.#stages) stage.outputs.wantSamples(RECENT_RECORDS);
  }

  endSlice(): void {
    if (this.#host.budget.spent > 0) this.#workBegan ??= this.#sliceBegan;
    const elapsedMs = this.#stopwatch();
    for (const stage of this.#stages) stage.noteBlocking(elapsedMs);
  }

  /** Comes last, just before the turn goes to the store. */
  seal(turn: Turn): void {
    const [workBegan, commitBegan] = [this.#workBegan, this.#stopwatch()];
    this.#workBegan = undefined;
    this.#committingSinceMs = this.#host.clock.now();
    for (const stage of this.#stages) stage.seal(turn, this.#committingSinceMs);
    // First, so that the time which sending and acknowledging take is left out.
    turn.afterCommit.unshift(() => {
      const elapsedMs = this.#stopwatch();
      this.#committingSinceMs = undefined;
      this.#commitLatency.add(elapsedMs - commitBegan);
      if (workBegan !== undefined) this.#inputToCommit.add(elapsedMs - workBegan);
    });
  }

  read(committed: Head): ShardReading {
    const elapsedMs = this.#stopwatch();
    this.#ageCensuses(elapsedMs);
    const channels = this.#wiring.senders.map((sender) => sender.readChannel());
    const stages = this.#stages.map((monitor) => {
      const reading = monitor.read(stageHead(committed, monitor.stage.name), elapsedMs);
      const own = channels.filter(({ from }) => from === reading.name);
      return { ...reading, backlogBytes: own.reduce((sum, each) => sum + each.backlogBytes, reading.backlogBytes) };
    });
    return {
      ...{ name: this.#host.name, epoch: this.#host.identity.epoch, commit: committed.commit, stages, channels },
      committingSinceMs: this.#committingSinceMs,
      commitLatency: this.#commitLatency.read(),
      inputToCommit: this.#inputToCommit.read(),
      keyCounts: this.#censuses.map(([stage, census]) => census.read(stage)).filter(({ records }) => records > 0),
    };
  }

  #ageCensuses(elapsedMs: number): void {
    const periods = Math.min(2, Math.floor((elapsedMs - this.#censusBegan) / CENSUS_PERIOD_MS));
    if (periods > 0) this.#censusBegan = elapsedMs;
    for (let period = 0; period < periods; period++) for (const [, census] of this.#censuses) census.beginPeriod();
  }
}
