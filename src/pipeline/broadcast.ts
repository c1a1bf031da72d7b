import { serviceOf } from "../model/remote.js";
import type { AnyComputation } from "../model/topology.js";
import { stageMisuse } from "./stage-list.js";
import type { KeyedStream, StageOptions } from "./stream.js";
import type { StreamParts } from "./stream-parts.js";
import { requireOrder } from "./traits.js";

/**
 * @example
 * orders.process("price", price, { broadcast: { rates: rates.keyBy((rate) => rate.currency) } });
 */
export interface BroadcastOptions<Tables> extends StageOptions {
  /** For each table, its changes: a record sets the row of its key, and `null` or `undefined` deletes that row. */
  readonly broadcast: { readonly [Name in keyof Tables]: KeyedStream<Tables[Name] | null | undefined> };
}

/** The streams of the `broadcast` option of a computation that reads `input`, by name. */
export function broadcastStreams<Parts extends StreamParts>(
  input: Parts,
  stage: string,
  computation: AnyComputation,
  option: unknown,
): [string, Parts][] {
  if (option === undefined) return [];
  const refuse = (problem: string): never => {
    throw stageMisuse(stage, problem);
  };
  if (serviceOf(computation)) {
    refuse("a remote computation cannot read a broadcast table; add the row to each record in a local stage before it");
  }
  const shape = "broadcast takes streams of the same pipeline by name, like { broadcast: { rates } }";
  if (typeof option !== "object" || option === null || Array.isArray(option) || input.isBeside(option)) refuse(shape);
  return Object.entries(option as Record<string, Parts>).map(([name, stream]) => {
    if (!input.isBeside(stream)) refuse(shape);
    if (!stream.traits.keyed) refuse(`the broadcast table "${name}" is not keyed; give its rows their keys with keyBy`);
    requireOrder(stream.traits);
    return [name, stream];
  });
}
