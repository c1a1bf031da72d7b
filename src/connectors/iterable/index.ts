import { misuse } from "../../model/options.js";
import type { Source } from "../../model/source.js";
import { plannedSource } from "../kit/source.js";
import { type MessageSourceOptions, planMessages } from "../kit/source-options.js";
import type { SourceConnector } from "../kit/source-types.js";
import type { Items, Opener, Place } from "./connection.js";

/**
 * How `iterableSource` takes its items.
 *
 * @example
 * iterableSource<Order, number>(({ position = 0 }) => ordersAfter(position), { position: (order) => order.id })
 */
export interface IterableSourceOptions<T = unknown, Position = unknown>
  extends Omit<MessageSourceOptions<T>, "keyed" | "tombstones"> {
  /**
   * Makes the source resumable. It is where to go on after an item: a function of the item, or `"count"` for the
   * number of items so far, or of bytes where they are read as lines.
   */
  readonly position?: "count" | ((item: T) => Position) | undefined;
  /** The items are pieces of a text with a record on each line. By default true for a stream of bytes. */
  readonly lines?: boolean | undefined;
}

/**
 * Reads any async iterable or Node stream, to its end. Given a function and `position`, it counts each item exactly
 * once, since the function is called again with the stored position after a crash or an error. Otherwise nothing can
 * be read twice, and a crash loses the items that were taken and not yet committed.
 *
 * @example
 * app.read("orders", iterableSource(({ position = 0 }) => createReadStream(path, { start: position }), { position: "count" }));
 */
export function iterableSource<T = Record<string, unknown>, Position = number>(
  items:
    | AsyncIterable<unknown>
    | ((start: { readonly position: Position | undefined; readonly signal: AbortSignal }) => Items),
  options: IterableSourceOptions<T, Position> = {},
): Source<T> {
  const { position, lines } = options;
  const mistake = (problem: string): Error => misuse("iterableSource", problem);
  const plan = planMessages("iterableSource", options, {}, ["position", "lines"]);
  if (plan.keyed) throw mistake("items have no keys of their own, so use keyBy in place of `keyed`");
  if (typeof items !== "function" && typeof items?.[Symbol.asyncIterator] !== "function") {
    throw mistake("give an async iterable, a stream, or a function that returns one or an array");
  }
  if (position !== undefined && position !== "count" && typeof position !== "function") {
    throw mistake('`position` must be "count" or a function of an item');
  }
  if (position !== undefined && typeof items !== "function") {
    throw mistake("`position` needs a function that starts from one, as in ({ position }) => itemsAfter(position)");
  }
  const open = (typeof items === "function" ? items : () => items) as Opener;
  const reading = { open, position: position as "count", lines, hasFormat: options.format !== undefined };
  const connector: SourceConnector<Place> = {
    name: "the iterable",
    settings: { connector: "iterable", position: typeof position === "function" ? "a function" : (position ?? "none") },
    ...(position === undefined && { isOutage: () => false }),
    connect: async (context) => (await import("./connection.js")).iterableConnection(reading, context),
  };
  return { ...plannedSource(connector, plan), readsOnce: position === undefined };
}
