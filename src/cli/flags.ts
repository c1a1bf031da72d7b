import { InvalidArgumentError, Option } from "commander";
import { SHORTEST_WAIT_MS } from "../cluster/limits.js";
import { durationMs } from "../model/duration.js";

const UNIT_BYTES: Readonly<Record<string, number>> = {
  "": 1,
  B: 1,
  KB: 1e3,
  MB: 1e6,
  GB: 1e9,
  TB: 1e12,
  KIB: 2 ** 10,
  MIB: 2 ** 20,
  GIB: 2 ** 30,
  TIB: 2 ** 40,
};

export function flag(usage: string, description: string): Option {
  return new Option(usage, description).argParser(givenValue);
}

export function jsonFlag(description = "print one line of JSON"): Option {
  return new Option("--json", description);
}

/** A flag that may be given several times; its values are collected in order. */
export function repeatedFlag(usage: string, description: string): Option {
  return new Option(usage, description).argParser((value, earlier: string[] = []) => [...earlier, givenValue(value)]);
}

/** Catches `--state "$UNSET"` and `--out --count`, which would otherwise run with a meaning nobody intended. */
function givenValue(value: string): string {
  if (value === "" || value.startsWith("--")) throw new InvalidArgumentError("Its value is missing.");
  return value;
}

export function wholeNumber(least: number, most?: number): (text: string) => number {
  return (text) => {
    const number = /^\d{1,15}$/.test(text) ? Number(text) : Number.NaN;
    if (number >= least && number <= (most ?? number)) return number;
    throw new InvalidArgumentError(
      `It must be a whole number from ${least}${most === undefined ? "" : ` to ${most}`}.`,
    );
  };
}

export function sizeBytes(text: string): number {
  const [, number, unit = ""] = /^(\d+(?:\.\d+)?)([KMGT]I?B|B)?$/.exec(text.toUpperCase()) ?? [];
  const bytes = Math.round(Number(number) * UNIT_BYTES[unit]!);
  if (Number.isSafeInteger(bytes) && bytes >= 1) return bytes;
  throw new InvalidArgumentError("Write a size like 500MB, 10GB or 2GiB.");
}

/** Gives milliseconds. `name` is the flag's. */
export function atLeastASecond(name: string): (text: string) => number {
  return (text) => {
    const ms = durationMs(text, name);
    if (ms < SHORTEST_WAIT_MS) throw new InvalidArgumentError(`It must be at least ${SHORTEST_WAIT_MS / 1000}s.`);
    return ms;
  };
}
