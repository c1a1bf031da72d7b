import { MillraceError } from "../../model/errors.js";
import { isTime } from "../../model/record.js";

/** Where a reader that has no position yet begins. The time is an append time. */
export type LogStart = "oldest" | "newest" | { readonly time: number | Date };

/** As a ReadRequest has it. `owner` names the caller in the error. */
export function logStartOf(
  from: LogStart | undefined,
  owner: string,
): { readonly from?: string; readonly fromTimeMs?: number } {
  if (from === undefined || from === "oldest" || from === "newest") return { from: from ?? "oldest" };
  const fromTimeMs = from?.time instanceof Date ? from.time.getTime() : from?.time;
  if (isTime(fromTimeMs)) return { fromTimeMs };
  const forms = '"oldest", "newest", or { time } with a Date or epoch milliseconds';
  throw new MillraceError("FIX_USAGE", `${owner}: \`from\` must be ${forms}`);
}
