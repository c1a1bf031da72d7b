import type { Source, SourceBatch, SourceContext, SourceReader, SourceStatus } from "../../src/model/source.js";
import type { Arrival, Event, Workload } from "../model/workload.js";
import type { Life } from "./life.js";
import type { Monitor } from "./monitor.js";
import type { Scenario } from "./scenario.js";
import type { World } from "./world.js";

export const SOURCE = "events";

interface Log {
  readonly records: readonly Arrival[];
  /** How many can be read so far. */
  arrived: number;
  /** How many the engine has acknowledged. A broker might have deleted them. */
  acknowledged: number;
  closed: boolean;
  wake(): void;
}

/** What the broker holds for one source stage. */
export interface Topic {
  readonly stage: string;
  readonly workload: Workload;
  readonly idleMs?: number | undefined;
  /** In place of a trickle: one partition is all there and slow to read, and the others come at once, a while later. */
  readonly backlog?: { readonly slowPartition: string; readonly loadMs: number; readonly othersAtMs: number };
}

interface TopicSource extends Source<Event> {
  readonly topic: Topic;
}

/** A broker whose partitions fill up over time, each at a pace of its own, and are then closed. */
export class Broker {
  readonly #world: World;
  readonly #scenario: Scenario;
  readonly #monitor: Monitor;
  /** By shard and stage, what a child counts beyond its own partitions' records. */
  readonly #surplus = new Map<string, number>();
  readonly #logsOf = new Map<Topic, ReadonlyMap<string, Log>>();

  constructor(world: World, scenario: Scenario, monitor: Monitor) {
    this.#world = world;
    this.#scenario = scenario;
    this.#monitor = monitor;
  }

  /** The source as one process has it. */
  connect(life: Life, source: Source<unknown>): Source<Event> {
    const { topic } = source as TopicSource;
    if (!this.#logsOf.has(topic)) {
      this.#logsOf.set(topic, new Map(topic.workload.partitions.map((name) => [name, this.#fill(topic, name)])));
    }
    return { ...(source as Source<Event>), open: async (context) => this.#open(life, topic, context) };
  }

  #fill({ workload, backlog }: Topic, name: string): Log {
    const world = this.#world;
    const records = workload.arrivals.filter(({ partition }) => partition === name);
    const log: Log = { records, arrived: 0, acknowledged: 0, closed: false, wake() {} };
    const spanMs = backlog ? 0 : this.#scenario.stormMs * world.random.pick([0, 0.5, 1, 1, 1.2]);
    const append = (): void => {
      log.closed = log.arrived === records.length;
      log.arrived = backlog ? records.length : Math.min(records.length, log.arrived + world.random.between(1, 3));
      log.wake();
      if (!log.closed) world.after((world.random.fraction() * 4 * spanMs) / (records.length + 2), append);
    };
    if (backlog?.slowPartition === name) append();
    else world.after(backlog?.othersAtMs ?? 0, append);
    return log;
  }

  #open(life: Life, topic: Topic, { positions, share, wake }: SourceContext): SourceReader<Event> {
    const { random } = life.world;
    const { stage, backlog } = topic;
    const logs = this.#logsOf.get(topic)!;
    const monitor = this.#monitor;
    const own = [...logs.keys()].filter((name, nth) => share.takes(name, nth));
    const next = new Map(own.map((name) => [name, (positions.get(name) as number | undefined) ?? 0]));
    const read = (): number => [...next.values()].reduce((sum, position) => sum + position, 0);
    const reader = `${life.shard} ${stage}`;
    if (!this.#surplus.has(reader)) this.#surplus.set(reader, monitor.inherited(life.shard, stage).received - read());
    const taken = (): number => this.#surplus.get(reader)! + read();
    // An owner that has been replaced starts from an old commit, and can make no new one.
    for (const [name, position] of life.isReplaced ? [] : next) {
      const log = logs.get(name)!;
      log.wake = () => life.deliver(wake);
      if (position < log.acknowledged) monitor.broken(3, life.shard, `rewound ${name} past what it acknowledged`);
    }
    // Under at-least-once, the stage's count includes its replays.
    const readsEachOnce = monitor.guarantee !== "at-least-once";
    if (readsEachOnce && !life.isReplaced && taken() !== monitor.syncedRecords(life.shard, stage)) {
      monitor.broken(3, life.shard, `resumed its source after ${taken()} records, which is not where it committed`);
    }

    let loadedAt: number | undefined;
    const poll = (name: string): SourceBatch<Event> | SourceStatus => {
      const log = logs.get(name)!;
      const start = next.get(name)!;
      if (start === log.arrived) return log.closed ? "ended" : "empty";
      if (backlog?.slowPartition === name) {
        if (loadedAt === undefined) life.after(backlog.loadMs, wake);
        loadedAt ??= life.world.time + backlog.loadMs;
        if (life.world.time < loadedAt) return "loading";
        loadedAt = undefined;
      } else if (random.chance(0.1)) {
        life.after(random.delay(1), wake);
        return "loading";
      }
      const position = Math.min(log.arrived, start + random.between(1, this.#scenario.batchRecords));
      const records = log.records.slice(start, position);
      next.set(name, position);
      const takenSoFar = taken();
      life.world.trace?.(life.shard, `reads ${name} [${start}, ${position}): times ${records.map((r) => r.timestamp)}`);
      return {
        values: records.map(({ value }) => ({ ...value })),
        timestamps: records.map(({ timestamp }) => timestamp),
        sizeBytes: 0,
        position,
        locate: (index) => ({ file: name, line: start + index + 1, text: "" }),
        committed() {
          if (!life.act()) return;
          log.acknowledged = Math.max(log.acknowledged, position);
          if (!readsEachOnce || takenSoFar <= monitor.syncedRecords(life.shard, stage)) return;
          monitor.broken(1, life.shard, `acknowledged ${name} up to ${position}, which is not synced`);
        },
      };
    };
    return { partitions: () => own, sole: logs.size === 1, live: false, poll, close: async () => {} };
  }
}

/** Stands in the pipeline until a process connects it to the broker. */
export function sourceOf(topic: Topic): TopicSource {
  const { workload, idleMs } = topic;
  return {
    topic,
    settings: {},
    finite: true,
    timing: { eventTime: true, maxDelayMs: workload.maxDelayMs, maxAheadMs: Number.POSITIVE_INFINITY, idleMs },
    open: () => Promise.reject(new Error("the source is not connected")),
  };
}
