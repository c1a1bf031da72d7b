import { MillraceError } from "../../../model/errors.js";
import { quoted } from "../fault.js";
import {
  blankCivilTime,
  type CivilTime,
  fractionMs,
  fullYear,
  hourOfDay,
  monthNumber,
  offsetMsOf,
} from "./civil-time.js";
import { type EpochUnit, isEpochUnit } from "./epoch-time.js";

export const TIME_FORMAT_OPTION = "--time-format (timeFormat)";

/** A spelling that the user has stated. */
export type TimeFormat =
  | { readonly text: string; readonly unit: EpochUnit }
  | { readonly text: string; readonly unit?: undefined; read(text: string): CivilTime | undefined };

type Part = keyof CivilTime | "meridiem" | "ignored";
type Directive = readonly [part: Part, pattern: string, read: (text: string) => number];

const SHORT_NUMBER = " ?\\d\\d?";
const DIRECTIVES: Readonly<Record<string, Directive>> = {
  Y: ["year", "\\d{4}", Number],
  y: ["year", "\\d\\d", fullYear],
  m: ["month", SHORT_NUMBER, Number],
  b: ["month", "[a-z]{3,9}", monthNumber],
  d: ["day", SHORT_NUMBER, Number],
  H: ["hour", SHORT_NUMBER, Number],
  I: ["hour", SHORT_NUMBER, Number],
  M: ["minute", "\\d\\d?", Number],
  S: ["second", "\\d\\d?", Number],
  f: ["millisecond", "\\d{1,12}", fractionMs],
  p: ["meridiem", "[ap]m", Number],
  z: ["offsetMs", "Z|UTC|GMT|[+-]\\d\\d(?::?\\d\\d)?", offsetMsOf],
  a: ["ignored", "[a-z]{3,9}", Number],
};
const ALIASES: Readonly<Record<string, string>> = {
  F: "%Y-%m-%d",
  D: "%m/%d/%y",
  T: "%H:%M:%S",
  R: "%H:%M",
  B: "%b",
  h: "%b",
  A: "%a",
  e: "%d",
  k: "%H",
  l: "%I",
  L: "%f",
  N: "%f",
  Z: "%z",
};
const LONGEST_TIME = 200;

/** Compiles a strftime-style pattern or an epoch unit, or refuses it. */
export function timeFormat(text: string): TimeFormat {
  if (text === "%s") return { text, unit: "s" };
  if (isEpochUnit(text)) return { text, unit: text };
  const refuse = (problem: string): MillraceError => {
    const example = 'write it like "%d/%m/%Y %H:%M:%S", or as s, ms, us or ns';
    return new MillraceError("FIX_USAGE", `${TIME_FORMAT_OPTION}: ${quoted(text)} ${problem}; ${example}`);
  };

  const expanded = text.trim().replace(/%[-:]?(.)/gs, (_, letter: string) => ALIASES[letter] ?? `%${letter}`);
  const directives: Directive[] = [];
  const source = expanded.replace(/%.?|\s+|[^\w\s]/gs, (token) => {
    if (token === "%%") return "%";
    if (!token.startsWith("%")) return token.trim() === "" ? "\\s+" : `\\${token}`;
    const directive = DIRECTIVES[token.slice(1)];
    if (!directive) throw refuse(`has the unknown directive ${token}`);
    directives.push(directive);
    return `(${directive[1]})`;
  });
  const parts = directives.map(([part]) => part);
  if (!parts.includes("year")) throw refuse("has no year (%Y)");
  const repeated = parts.find((part, index) => part !== "ignored" && parts.indexOf(part) !== index);
  if (repeated) throw refuse(`gives the ${repeated} twice (%m is the month and %M the minute)`);
  if (parts.includes("day") && !parts.includes("month")) throw refuse("has no month (%m)");
  if (directives.includes(DIRECTIVES.I!) && !parts.includes("meridiem")) throw refuse("has %I without %p");

  const pattern = new RegExp(`^${source}$`, "i");
  return { text, read: (time) => readMatch(time.length > LONGEST_TIME ? null : pattern.exec(time), directives) };
}

function readMatch(match: RegExpExecArray | null, directives: readonly Directive[]): CivilTime | undefined {
  if (!match) return undefined;
  const time = blankCivilTime();
  let meridiem: string | undefined;
  for (let index = 0; index < directives.length; index++) {
    const [part, , read] = directives[index]!;
    if (part === "meridiem") meridiem = match[index + 1];
    else if (part !== "ignored") time[part] = read(match[index + 1]!);
  }
  if (meridiem) time.hour = hourOfDay(time.hour, meridiem);
  return time;
}
