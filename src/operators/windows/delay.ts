import type { Computation } from "../../model/computation.js";

/*
 * Where windows are cut depends on the order of the records, and the engine orders them by when they are due. For the
 * results of an earlier stage that is not event-time order, since they may be due up to some lag after their
 * timestamps. Moving every timestamp on by that lag makes each of them due exactly then.
 */

/** A stage with no state, to go before the one that `undelayed` makes. */
export function delay<In>(lagMs: number): Computation<In, In> {
  return { processRecord: (ctx, record) => ctx.produce(record.value, { timestamp: record.timestamp + lagMs }) };
}

/** `windows`, given its records in order and with their own timestamps again. */
export function undelayed<In, Out, State, Outputs>(
  windows: Computation<In, Out, State, Outputs>,
  lagMs: number,
): Computation<In, Out, State, Outputs> {
  return {
    ordered: true,
    processRecord: (ctx, record) => windows.processRecord(ctx, { ...record, timestamp: record.timestamp - lagMs }),
    processTimer: (ctx, timer) => windows.processTimer?.(ctx, timer),
    view: (ctx) => windows.view?.(ctx),
  };
}
