import { setTimeout as sleep } from "node:timers/promises";
import { readHead } from "../engine/head.js";
import { DEFAULT_LIMITS } from "../engine/host.js";
import { type Layout, planLayout, shardsOf } from "../engine/layout.js";
import { LocalNetwork } from "../engine/local-network.js";
import type { DeadLetter } from "../model/computation.js";
import type { Sink } from "../model/sink.js";
import type { Topology } from "../model/topology.js";
import { computation } from "../pipeline/index.js";
import { pipeline } from "../runtime/app.js";
import { describeGraph } from "../runtime/describe-graph.js";
import { ShardGroup } from "../runtime/host/shard-group.js";
import { systemClock } from "../runtime/system-clock.js";
import { restorationRow } from "../state/restoration.js";
import { MemoryStore } from "./memory-store.js";
import type { SampleRecord } from "./sample-record.js";
import { CRASH, type CrashPoint, SinkSaboteur } from "./sink-saboteur.js";
import { testSink } from "./test-sink.js";
import { ScriptedSource } from "./test-source.js";

const LOOK_EVERY_MS = 2;
const SINK = "sink";
const KEYS = 7;

const PASS_ON = computation<SampleRecord, SampleRecord>({ processRecord: (ctx, { value }) => ctx.produce(value) });

export interface TrialOptions {
  readonly shards?: number;
  readonly readsDeadLetters?: boolean;
}

interface Run {
  readonly group: ShardGroup;
  readonly outcome: Promise<void>;
  failure?: { readonly error: unknown };
}

export type Backup = ReadonlyMap<string, MemoryStore>;

export function keyOf({ id }: SampleRecord): string {
  return `key-${id % KEYS}`;
}

/** A job on the real engine that copies records to a sink, and crashes where it is told to. */
export class SinkTrial {
  readonly sent: SampleRecord[] = [];
  readonly deadLetters = testSink<DeadLetter<unknown>>();
  readonly #source = new ScriptedSource<SampleRecord>({});
  readonly #saboteur: SinkSaboteur<SampleRecord>;
  readonly #topology: Topology;
  readonly #layout: Layout;
  readonly #patienceMs: number;
  #stores: Backup;
  #isNew = true;
  #run: Run | undefined;
  #lastWarning: string | undefined;

  constructor(makeSink: () => Sink<SampleRecord>, patienceMs: number, { shards = 1, readsDeadLetters }: TrialOptions) {
    this.#patienceMs = patienceMs;
    this.#saboteur = new SinkSaboteur(makeSink);
    const app = pipeline("trial");
    const records = app.read("source", this.#source).keyBy(keyOf).process("spread", PASS_ON);
    const { deadLetters } = records.write(SINK, this.#saboteur.sink);
    if (readsDeadLetters) deadLetters.write("refused", this.deadLetters);
    this.#topology = app.topology();
    this.#layout = planLayout(this.#topology, { shards, isolate: false });
    this.#stores = new Map(shardsOf(this.#layout).map((name) => [name, new MemoryStore()]));
  }

  /** Everything sent has been committed for the sink. */
  get isCommitted(): boolean {
    const stages = this.#run?.group.status().flatMap((shard) => shard.stages);
    return stages?.find(({ name }) => name === SINK)?.received === this.sent.length;
  }

  /** And the sink has said that it is written. */
  get isWritten(): boolean {
    return this.isCommitted && this.#run!.group.status().every(({ settled }) => settled);
  }

  send(records: readonly SampleRecord[]): void {
    for (const value of records) this.#source.append("0", { value, timestamp: value.ts });
    this.sent.push(...records);
    this.#run?.group.wake();
  }

  endInput(): void {
    this.#source.ended = true;
    this.#run?.group.wake();
  }

  start(): void {
    this.#run ??= this.#start();
  }

  /** Starts the job if it is down, and runs it until `holds` does. Rejects with what stops it. */
  async until(holds: () => boolean, complaint: string): Promise<void> {
    const run = this.#run ?? this.#start();
    for (const startMs = performance.now(); ; await sleep(LOOK_EVERY_MS)) {
      if (run.failure) {
        await this.crash();
        throw run.failure.error;
      }
      if (holds()) return;
      if (performance.now() - startMs < this.#patienceMs) continue;
      const warned = this.#lastWarning === undefined ? "" : `. Its last warning was: ${this.#lastWarning}`;
      throw new Error(`${complaint} (after ${this.#patienceMs} ms)${warned}`);
    }
  }

  write(): Promise<void> {
    return this.until(() => this.isWritten, "the sink did not finish writing");
  }

  /** Sends the records, and crashes at that point of their way. The job stays down. */
  async crashAt(point: CrashPoint, records: readonly SampleRecord[]): Promise<void> {
    this.#saboteur.fault = point;
    this.send(records);
    await this.until(() => false, `the sink never came to the point ${point}`).catch((error: unknown) => {
      if (error !== CRASH) throw error;
    });
    this.#saboteur.fault = undefined;
  }

  /** Commits the records, and crashes before the sink has been given any. */
  async strand(records: readonly SampleRecord[]): Promise<void> {
    this.#saboteur.fault = "held";
    this.send(records);
    await this.until(() => this.isCommitted, "the sink took no records");
    await this.crash();
    this.#saboteur.fault = undefined;
  }

  /** Stops the job as a signal does. */
  async stop(): Promise<void> {
    const run = this.#run!;
    let hasStopped = false;
    run.group.stop();
    void run.outcome.then(() => (hasStopped = true));
    await this.until(() => hasStopped, "the sink did not let the job stop");
    await this.crash();
  }

  async crash(): Promise<void> {
    const run = this.#run;
    this.#run = undefined;
    // A sink that never lets go must fail its check, and not hang it.
    await Promise.race([run?.group.close(), sleep(this.#patienceMs, undefined, { ref: false })]);
  }

  /** Precondition: the job is down. */
  backUp(): Backup {
    return new Map(Array.from(this.#stores, ([name, store]) => [name, store.clone()]));
  }

  /** As `millrace restore` does, or else as copying an old state folder back would. Precondition: the job is down. */
  async goBack(backup: Backup, how: "restored" | "copied"): Promise<void> {
    this.#stores = backup;
    if (how === "copied") return;
    const restoration = { count: 1, backupId: "trial", takenMs: Date.now(), outputs: "keep", channels: [] } as const;
    for (const store of backup.values()) {
      await store.commit([restorationRow({ ...restoration, epoch: readHead(store).epoch })]);
    }
  }

  #start(): Run {
    const [topology, layout] = [this.#topology, this.#layout];
    const identity = { job: "trial", graph: describeGraph(topology, layout) };
    const shared = {
      topology,
      layout,
      identity,
      limits: DEFAULT_LIMITS,
      clock: systemClock,
      network: new LocalNetwork(),
    };
    const plans = Array.from(this.#stores, ([name, store]) => ({ ...shared, name, store }));
    const group = new ShardGroup(plans, (warning) => (this.#lastWarning = warning));
    const running = async (): Promise<void> => {
      await group.openSources();
      await group.openSinks(this.#isNew);
      this.#isNew = false;
      await group.run();
    };
    const outcome = running().catch((error: unknown) => {
      run.failure = { error };
    });
    const run: Run = { group, outcome };
    this.#run = run;
    return run;
  }
}
