import { durationMs } from "../../model/duration.js";
import { misuse } from "../../model/options.js";
import type { KeyedSource, Source, SourceReader } from "../../model/source.js";
import { type MessagePlan, type MessageSourceOptions, planMessages } from "./source-options.js";
import type { Message, SourceConnector } from "./source-types.js";

const DAY_MS = 86_400_000;

/**
 * Makes a source of any system that can be read again from a position. Millrace stores the positions with the records'
 * effects, deals the partitions among workers, reads ahead within bounds, and waits out outages.
 *
 * @example
 * const orders = customSource<Order, number>({
 *   name: "the orders table",
 *   connect: () => ({
 *     partitions: () => ["all"],
 *     async *read(_partition, lastId = 0) {
 *       for await (const rows of pagesAfter(lastId)) yield { values: rows, position: rows.at(-1).id };
 *     },
 *   }),
 * }, { time: "placed", finite: true });
 */
export function customSource<T = Record<string, unknown>, Position = unknown, M extends Message = Message>(
  connector: SourceConnector<Position, M>,
  options: MessageSourceOptions<T, M> & { readonly keyed: true },
): KeyedSource<T>;
export function customSource<T = Record<string, unknown>, Position = unknown, M extends Message = Message>(
  connector: SourceConnector<Position, M>,
  options?: MessageSourceOptions<T, M>,
): Source<T>;
export function customSource<T, Position, M extends Message>(
  connector: SourceConnector<Position, M>,
  options: MessageSourceOptions<T, M> = {},
): Source<T> {
  if (typeof connector?.connect !== "function" || typeof connector.name !== "string") {
    throw misuse("customSource", "the connector needs a `name` and a `connect` function");
  }
  const listEveryMs = durationMs(connector.listEvery ?? 1, "customSource: listEvery");
  if (listEveryMs < 1 || listEveryMs > DAY_MS) throw misuse("customSource", "`listEvery` must be from 1ms to 1d");
  return plannedSource(connector, planMessages("customSource", options, connector));
}

/** For our own connectors, which check their options under their own names. */
export function plannedSource<T, Position, M extends Message>(
  connector: SourceConnector<Position, M>,
  plan: MessagePlan<T, M>,
): Source<T> {
  return {
    settings: { connector: "custom", ...connector.settings, ...plan.settings },
    finite: plan.mode === "finite",
    mayEnd: plan.mode === "follow",
    keyed: plan.keyed,
    timing: plan.timing,
    async open(context): Promise<SourceReader<T>> {
      const { ConnectorReader } = await import("./source-reader.js");
      // The reader hands the connector and the format only what the connector gave it.
      return new ConnectorReader(connector as SourceConnector, plan as MessagePlan<T>, context).open();
    },
  };
}
