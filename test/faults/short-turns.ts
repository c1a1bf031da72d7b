import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { PROJECT_ROOT } from "../support/command.js";

export interface Pace {
  /** About as many records, or a sixth as many results. */
  readonly turnUnits: number;
  /** The least that a commit takes. */
  readonly commitMs: number;
}

/** At most 200,000 units a second. */
export const SMALL: Pace = { turnUnits: 2000, commitMs: 10 };
/** The same rate, in turns within which a window can open and close. */
export const LARGE: Pace = { turnUnits: 24_000, commitMs: 120 };
/** No commit ends, so a run shows no more than its predecessors have committed. */
export const STUCK: Pace = { turnUnits: 2000, commitMs: 600_000 };

const CHUNKS = join(PROJECT_ROOT, "dist/chunks");
const limitsPath = readdirSync(CHUNKS)
  .map((name) => join(CHUNKS, name))
  .find((path) => readFileSync(path, "utf8").includes("const DEFAULT_LIMITS ="));

/**
 * The environment in which the command and its workers take short turns on a slow disk. A small job then has many
 * commits, and lasts long enough to be struck however fast the machine is.
 */
export function shortTurns(pace = SMALL): Record<string, string> {
  return {
    NODE_OPTIONS: `--import=${new URL("./slow-down.mjs", import.meta.url)}`,
    SLOW_DOWN: JSON.stringify({ ...pace, limitsUrl: pathToFileURL(limitsPath) }),
  };
}
