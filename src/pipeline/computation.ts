import type { NoTables } from "../model/broadcast.js";
import type { Computation, NoOutputs } from "../model/computation.js";
import { MillraceError } from "../model/errors.js";

/**
 * Gives types to a pair of handlers, for `stream.process`: the input, the output, the state of each key, and
 * by name any further outputs and the rows of any broadcast tables.
 *
 * @example
 * const changes = computation<Reading, Reading, number>({
 *   ordered: true,
 *   processRecord(ctx, record) {
 *     if (record.value.level !== ctx.state.get()) ctx.produce(record.value);
 *     ctx.state.set(record.value.level);
 *   },
 * });
 */
export function computation<In, Out, State = unknown, Outputs = NoOutputs, Tables = NoTables>(
  handlers: Computation<In, Out, State, Outputs, Tables>,
): Computation<In, Out, State, Outputs, Tables> {
  if (typeof handlers?.processRecord === "function") return handlers;
  const advice = "write it like computation({ processRecord(ctx, record) { ... } })";
  throw new MillraceError("FIX_USAGE", `a computation needs a processRecord function; ${advice}`);
}
