import type { Computation, Context } from "../../../src/model/computation.js";
import { inDueOrder } from "../../model/batch-model.js";
import type { Event, Workload } from "../../model/workload.js";
import { AROUND_EPOCH, type Family, type PipelineKind, type Row } from "../pipeline-kind.js";
import { SOURCE, sourceOf } from "../source.js";

/** A record, and its place among those that its last sender, a partition or a key, has sent. */
interface Numbered {
  readonly id: number;
  readonly key: string;
  readonly sender: string;
  readonly serial: number;
}

interface Seen {
  watermark?: number;
  count: number;
  serials: Record<string, number>;
}

type Faults = { faults: string };

function look(ctx: Context<Numbered, Seen, Faults>): Seen {
  const seen = ctx.state.get() ?? { count: 0, serials: {} };
  const watermark = Math.max(-1e9, Math.min(1e9, ctx.watermark));
  if (watermark < (seen.watermark ?? watermark)) {
    ctx.produceTo("faults", `key ${ctx.key} saw the watermark go back from ${seen.watermark} to ${watermark}`);
  }
  return { ...seen, watermark };
}

/** Takes records as they come, tells of any that is out of order or finds time gone back, and numbers them anew. */
const witness: Computation<Numbered, Numbered, Seen, Faults> = {
  processRecord(ctx, { value, due }) {
    const seen = look(ctx);
    if (due < (ctx.state.get()?.watermark ?? due))
      ctx.produceTo("faults", `record ${value.id} is due in its key's past`);
    const last = seen.serials[value.sender] ?? -1;
    if (value.serial <= last) ctx.produceTo("faults", `record ${value.serial} of ${value.sender} came after ${last}`);
    ctx.state.set({ ...seen, count: seen.count + 1, serials: { ...seen.serials, [value.sender]: value.serial } });
    ctx.produce({ ...value, sender: ctx.key, serial: seen.count });
    if (value.id % 3 === 0) ctx.setTimer("look", due + 3);
  },
  processTimer: (ctx) => ctx.state.set(look(ctx)),
};

function witnessed(idleMs?: number): PipelineKind {
  let arrivals: Workload["arrivals"] = [];
  const numbered = ({ id, key }: Event): Numbered => {
    const serial = arrivals.findIndex(({ value }) => value.id === id);
    return { id, key, sender: arrivals[serial]!.partition, serial };
  };
  return {
    shape: AROUND_EPOCH,
    read(app, workload) {
      ({ arrivals } = workload);
      return { events: app.read(SOURCE, sourceOf({ stage: SOURCE, workload, idleMs })), records: inDueOrder(workload) };
    },
    build(events, records) {
      // These names make the stages remote in some runs.
      const first = events
        .map(numbered)
        .keyBy(({ id }) => id % 7)
        .process("left", witness);
      const second = first.keyBy(({ key }) => key).process("right", witness);
      return {
        outputs: {
          ids: second.map(({ id }) => id),
          lines: second.map(({ sender, serial }) => ({ sender, serial })),
          faults: first.output("faults").union(second.output("faults")),
        },
        expected: ({ lines }) => ({
          ids: records.map(({ value }) => value.id),
          faults: [],
          lines: lines!.filter((line, index) => line.serial === countBefore(lines!, index)),
        }),
      };
    },
  };
}

/** How many lines its sender had written before this one. */
function countBefore(lines: readonly Row[], index: number): number {
  return lines.slice(0, index).filter(({ sender }) => sender === lines[index]!.sender).length;
}

/** What resharding must keep, beyond the answer. */
export const MOVES: Family = {
  "order and time": witnessed(),
  "order and time with idle partitions": witnessed(10),
};
