import { misuse } from "../../model/options.js";
import { isTime } from "../../model/record.js";

/** Where a new job begins to read a broker: at either end, or at a time given as a `Date` or epoch milliseconds. */
export type StartingPoint = "earliest" | "latest" | { readonly time: number | Date };

/** The option `from`, with a time as epoch milliseconds. */
export function checkedStart(owner: string, from: StartingPoint = "earliest"): "earliest" | "latest" | number {
  if (from === "earliest" || from === "latest") return from;
  const timeMs = from?.time instanceof Date ? from.time.getTime() : from?.time;
  if (isTime(timeMs)) return timeMs;
  throw misuse(owner, '`from` must be "earliest", "latest", or { time } with a Date or epoch milliseconds');
}
