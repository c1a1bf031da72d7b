import { type Answer, forEachResult, respelledLines } from "../answers.js";
import { isBid } from "./events.js";
import { generateEvents } from "./generator.js";

/** The same rows. Flink spells 90,800 as `9.08E+4`, and a time with no zone and no trailing zeros. */
export const sameRows: Answer = respelledLines((line) => {
  const row = JSON.parse(line) as Record<string, unknown>;
  for (const column of ["start", "end"]) {
    const time = row[column];
    if (typeof time === "string") row[column] = Date.parse(time.endsWith("Z") ? time : `${time}Z`);
  }
  return JSON.stringify(row);
});

/** How many bids each bidder makes in the race's input. */
export function bidsPerBidder(events: number): Map<number, number> {
  const made = new Map<number, number>();
  for (const event of generateEvents(events)) {
    if (isBid(event)) made.set(event.bidder, (made.get(event.bidder) ?? 0) + 1);
  }
  return made;
}

/**
 * Windows of the wall clock differ from run to run, but each bidder's must add up to the bids `made`. Flink drops the
 * window that is open when its input ends, so its counts can only be held to `"at most"`.
 */
export function bidsAddUp(made: ReadonlyMap<number, number>, bound: "exactly" | "at most"): Answer {
  return async (folder) => {
    const uncounted = new Map(made);
    await forEachResult(folder, (line) => {
      const { bidder, bids } = JSON.parse(line) as { bidder: number; bids: number };
      uncounted.set(bidder, (uncounted.get(bidder) ?? 0) - bids);
    });
    for (const [bidder, bids] of uncounted) {
      if (bids === 0 || (bids > 0 && bound === "at most")) continue;
      throw new Error(`bidder ${bidder} has ${Math.abs(bids)} bids too ${bids > 0 ? "few" : "many"}`);
    }
    return "each bidder's bids add up (for Flink: none too many)";
  };
}
