// Random input for the engine, to be checked against batch-model.ts.
import fc from "fast-check";

export interface Event {
  readonly id: number;
  readonly key: string;
  readonly cents: number;
}

export interface Arrival {
  readonly value: Event;
  readonly timestamp: number;
  readonly partition: string;
}

export interface Workload {
  readonly partitions: string[];
  readonly maxDelayMs: number | undefined;
  /** In order within each partition. How the partitions interleave must not matter. */
  readonly arrivals: Arrival[];
}

export interface WorkloadShape {
  readonly startMs: number;
  /** Times are whole ticks, so that records often meet each other and the bounds of windows. */
  readonly tickMs: number;
  /** Sends some records again, later and through any partition. */
  readonly copies?: boolean;
}

const step = fc.record({
  advance: fc.oneof({ weight: 6, arbitrary: fc.nat(3) }, fc.nat(25)),
  delay: fc.oneof(fc.constant(0), fc.nat(6), fc.nat(40)),
  partition: fc.nat(5),
  key: fc.constantFrom("a", "a", "b", "1:é"),
  cents: fc.integer({ min: -9999, max: 9999 }),
  copyOf: fc.option(fc.nat(), { freq: 2, nil: undefined }),
});

export function workloads({ startMs, tickMs, copies = false }: WorkloadShape): fc.Arbitrary<Workload> {
  const delayTicks = fc.option(fc.nat(5), { nil: undefined, freq: 8 });
  const steps = fc.array(step, { maxLength: 50, size: "max" });
  return fc.tuple(fc.integer({ min: 1, max: 3 }), delayTicks, steps).map(([count, maxDelay, script]) => {
    const partitions = ["p0", "p1", "p2"].slice(0, count);
    const arrivals: Arrival[] = [];
    let tick = 0;
    for (const [id, { advance, delay, partition, key, cents, copyOf }] of script.entries()) {
      tick += advance;
      const fresh = { value: { id, key, cents }, timestamp: startMs + (tick - delay) * tickMs };
      const record = copies && copyOf !== undefined && id > 0 ? arrivals[copyOf % id]! : fresh;
      arrivals.push({ ...record, partition: partitions[partition % count]! });
    }
    return { partitions, maxDelayMs: maxDelay === undefined ? undefined : maxDelay * tickMs, arrivals };
  });
}
