import { MillraceError } from "../model/errors.js";
import { serviceOf } from "../model/remote.js";
import type { AnyComputation } from "../model/topology.js";
import type { KeyedStream, StageOptions } from "./stream.js";
import type { StreamParts } from "./stream-parts.js";

/**
 * @example
 * orders.process("price", price, { broadcast: { rates: rates.keyBy((rate) => rate.currency) } });
 */
export interface BroadcastOptions<Tables> extends StageOptions {
  /** For each table, its changes: a record sets the row of its key, and `null` or `undefined` deletes that row. */
  readonly broadcast: { readonly [Name in keyof Tables]: KeyedStream<Tables[Name] | null | undefined> };
}

/** The streams of the `broadcast` option, by name. `isOwn` tells a stream of this pipeline from anything else. */
export function broadcastStreams<Parts extends StreamParts>(
  stage: string,
  computation: AnyComputation,
  option: unknown,
  isOwn: (stream: unknown) => stream is Parts,
): [string, Parts][] {
  if (option === undefined) return [];
  const refuse = (problem: string): never => {
    throw new MillraceError("FIX_USAGE", `stage "${stage}": ${problem}`);
  };
  if (serviceOf(computation)) {
    refuse("a remote computation cannot read a broadcast table; add the row to each record in a local stage before it");
  }
  const shape = "broadcast takes streams of the same pipeline by name, like { broadcast: { rates } }";
  if (typeof option !== "object" || option === null || Array.isArray(option) || isOwn(option)) refuse(shape);
  return Object.entries(option!).map(([name, stream]) => {
    if (!isOwn(stream)) return refuse(shape);
    if (!stream.traits.keyed) refuse(`the broadcast table "${name}" has no keys; say what its rows' are with keyBy`);
    return [name, stream];
  });
}
