import { Conventions } from "../formats/input/conventions.js";
import { TimeReader } from "../formats/input/time/time-reader.js";
import { timeZone } from "../model/time-zone.js";
import { usageError } from "./exit.js";

/** The time that a flag gives, in any spelling that reads only one way. */
export function timeIn(text: string, flag: string): number {
  const conventions = new Conventions();
  const reader = new TimeReader({ format: undefined, zone: timeZone("UTC", "the zone") }, conventions, Number.NaN);
  const problem = usageError(`${flag}: ${JSON.stringify(text)} is not a time; write it like 2026-02-01T00:00:00Z`);
  let time: number;
  try {
    time = reader.read(text);
  } catch {
    throw problem;
  }
  if (conventions.doubts.length > 0) throw problem;
  return time;
}
