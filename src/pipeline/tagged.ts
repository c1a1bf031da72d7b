import { MillraceError } from "../model/errors.js";
import type { Tagged } from "./join-stream.js";
import type { Stream, ValueOf } from "./stream.js";
import type { StreamParts } from "./stream-parts.js";

/**
 * The records of several streams, each marked with the name of its own, for a computation with several typed inputs.
 * It is keyed only if all of them are.
 *
 * @example
 * const balance = computation<Tagged<{ orders: Order; refunds: Refund }>, never, number>({
 *   processRecord(ctx, { value: event }) {
 *     ctx.state.set((ctx.state.get() ?? 0) + (event.input === "orders" ? event.value.price : -event.value.amount));
 *   },
 * });
 * tagged({ orders, refunds }).process("balance", balance);
 */
export function tagged<Inputs extends Readonly<Record<string, Stream<unknown>>>>(
  inputs: Inputs,
): Stream<
  Tagged<{ [Name in keyof Inputs]: ValueOf<Inputs[Name]> }>,
  Inputs[keyof Inputs] extends Stream<unknown, true> ? true : false
>;
export function tagged(inputs: object): unknown {
  const streams = Object.values(inputs ?? {}) as StreamParts[];
  const [first] = streams;
  if (!Array.isArray(inputs) && first?.isBeside && streams.every((stream) => first.isBeside(stream))) {
    return tagAll(inputs as Record<string, StreamParts>);
  }
  throw new MillraceError("FIX_USAGE", "tagged takes named streams of one pipeline, like tagged({ orders, payments })");
}

/** Precondition: there is at least one input. */
export function tagAll(inputs: Readonly<Record<string, StreamParts>>): StreamParts {
  const [first, ...others] = Object.entries(inputs).map(([input, stream]) =>
    stream.reshape((value) => ({ input, value })),
  );
  return first!.union(...others);
}
