import { badValue, checkAccessor } from "../operators/accessor.js";
import type { Row } from "../operators/aggregates/columns.js";
import type { StreamParts } from "./stream-parts.js";

/**
 * The keys under which the results of one window meet: `"start group"`. A result's timestamp is its `end - 1`, so a
 * window of one millisecond over these keys holds exactly the results with the same bounds, whatever kind made them.
 */
export class WindowKeys {
  constructor(private readonly groupOf: ((result: unknown) => unknown) | undefined) {
    if (groupOf !== undefined) checkAccessor(groupOf, "acrossKeys: by");
  }

  apply(results: StreamParts): StreamParts {
    const keyOf = (result: unknown): string => `${(result as { start: Date }).start.getTime()} ${this.group(result)}`;
    return results.step("keyBy", keyOf, { keyed: this.groupOf !== undefined });
  }

  /** Gives the rows of those short windows the bounds and the key that the user expects. */
  restoreRows(rows: StreamParts): StreamParts {
    const restored = rows.reshape((value, key) => {
      const row = value as Row;
      if (this.groupOf) row.key = groupIn(key);
      row.start = new Date(Number.parseInt(key, 10));
      return row;
    });
    return this.restoreKeys(restored);
  }

  restoreKeys(records: StreamParts): StreamParts {
    return records.step("keyBy", (_value, key) => groupIn(key));
  }

  private group(result: unknown): string {
    if (this.groupOf === undefined) return "";
    const group = this.groupOf(result);
    if (typeof group === "string" || typeof group === "bigint" || Number.isFinite(group)) return String(group);
    throw badValue("acrossKeys", group, "`by` must return a string or a number");
  }
}

function groupIn(key: string): string {
  return key.slice(key.indexOf(" ") + 1);
}
