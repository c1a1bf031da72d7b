import type { Source, SourceBatch, SourceContext, SourceReader, SourceStatus } from "../model/source.js";
import type { StartSpout } from "./spout.js";
import { SpoutRunner } from "./spout-runner.js";

/** A user's spout as a source. Each task is a partition, and its position is a message's id. */
export function spoutSource(name: string, start: StartSpout<unknown, unknown>, tasks: number): Source<unknown> {
  return {
    settings: { source: "spout", tasks: String(tasks) },
    finite: false,
    mayEnd: true,
    timing: { eventTime: false, maxDelayMs: undefined, maxAheadMs: 0, idleMs: undefined },
    open: async (context) => readerOf(name, start, tasks, context),
  };
}

function readerOf(
  name: string,
  start: StartSpout<unknown, unknown>,
  count: number,
  { share, positions, wake }: SourceContext,
): SourceReader<unknown> {
  const runners = new Map<string, SpoutRunner>();
  const team = { size: 0, pendingCount: 0 };
  for (let index = 0; index < count; index++) {
    const partition = `task ${index}`;
    if (!share.takes(partition, index)) continue;
    const place = { name, index, count, resumeAfter: positions.get(partition), team };
    team.size++;
    runners.set(partition, new SpoutRunner(place, start, wake));
  }
  const partitions = [...runners.keys()];
  /** Those that have given a batch, and wait until the others have been asked. */
  const served = new Set<string>();
  const unasked = new Set(partitions);
  const unended = new Set(partitions);
  return {
    partitions: () => partitions,
    sole: count === 1,
    live: false,
    poll(partition): SourceBatch<unknown> | SourceStatus {
      if (unasked.size === 0) {
        served.clear();
        for (const other of unended) unasked.add(other);
      }
      // The engine stays with a partition until it is empty, so a task that never is would starve the rest.
      if (served.has(partition)) {
        wake();
        return "empty";
      }
      const polled = runners.get(partition)!.poll();
      unasked.delete(partition);
      if (polled === "ended") unended.delete(partition);
      else if (typeof polled === "object") served.add(partition);
      return polled;
    },
    async close(): Promise<void> {
      await Promise.all(Array.from(runners.values(), (runner) => runner.close()));
    },
  };
}
