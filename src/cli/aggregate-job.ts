import type { FieldSourceOptions } from "../connectors/file-source/index.js";
import { durationMs } from "../model/duration.js";
import { timeZone } from "../model/time-zone.js";
import type { TriggerOptions } from "../operators/windows/trigger.js";
import { checkPath, systemOf } from "./aggregate-urls.js";
import { usageError } from "./exit.js";

/** The names of the pipeline's stages after its sources. They are part of what a state folder stores. */
export const STAGES = {
  dedup: "dedup",
  aggregate: "aggregate",
  out: "out",
  late: "late",
  rejects: "rejects",
} as const;
/** The aggregates that take just a field, in the order of their columns. */
const FIELD_AGGREGATES = ["sum", "min", "max", "mean", "distinct"] as const;

type FieldAggregate = (typeof FIELD_AGGREGATES)[number];
type DurationFlag = "session" | "idHorizon" | "maxDelay" | "allowedLateness" | "maxAhead" | "idle" | "early";
type TextFlag = "time" | "window" | "slide" | "timeZone" | "id" | "records" | "timeFormat" | "inputZone";

/** The flags of `millrace aggregate`, as typed. */
export interface AggregateFlags
  extends Readonly<Partial<Record<DurationFlag | TextFlag | "out" | "late" | "rejects" | "state", string>>>,
    Readonly<Partial<Record<FieldAggregate | "key" | "quantile", readonly string[]>>>,
    Pick<FieldSourceOptions, "format" | "decimalMark" | "follow" | "keepOpen">,
    Pick<TriggerOptions, "panes"> {
  readonly count?: boolean;
}

export type Column = { readonly name: string } & (
  | { readonly kind: "count" }
  | { readonly kind: FieldAggregate; readonly field: string }
  | { readonly kind: "quantile"; readonly field: string; readonly q: number }
);

/** All that is needed to build the pipeline. It survives JSON, so another process can build the same one. */
export interface AggregateJob {
  readonly paths: readonly string[];
  readonly input: FieldSourceOptions & { readonly time?: string };
  readonly keys: readonly string[];
  readonly id?: { readonly field: string; readonly horizonMs?: number };
  readonly window?:
    | { readonly size: string; readonly slide?: string; readonly timeZone?: string }
    | { readonly gapMs: number };
  readonly allowedLatenessMs: number;
  /** With either, each result has a `timing`. */
  readonly earlyMs?: number;
  readonly panes?: TriggerOptions["panes"];
  readonly columns: readonly Column[];
  readonly out: string;
  readonly late?: string;
  readonly rejects?: string;
  readonly keepsState: boolean;
}

type FlagName = keyof AggregateFlags;

const EXCLUSIVE: readonly (readonly [FlagName, FlagName, advice: string])[] = [
  ["window", "session", "choose windows of a fixed size, or sessions"],
  ["follow", "keepOpen", "--follow waits for more input, --keep-open stops and leaves it to a later run"],
];

/** A flag, the flags of which it needs one, and what that one is for. */
const NEEDS: readonly (readonly [FlagName, readonly FlagName[], purpose: string])[] = [
  ["slide", ["window"], "to say how long each window is"],
  ["allowedLateness", ["window", "session"], "since no record is too late for a total"],
  ["early", ["window", "session"], "since live totals already come as they change"],
  ["panes", ["early", "allowedLateness"], "or each window has only one line"],
  ["idHorizon", ["id"], "to name the field that holds the id"],
  ["keepOpen", ["state"], "to keep the open windows for the next run"],
];

const NEED_TIME_FIELD = ["timeFormat", "inputZone"] as const;
/** These can go by a message's own timestamp too. */
const NEED_TIME = ["window", "session", "timeZone", "maxDelay", "maxAhead"] as const;

/** Checks the flags against each other, and touches no file. */
export function describeAggregate(paths: readonly string[], flags: AggregateFlags): AggregateJob {
  for (const path of paths) checkPath(path, "an input", ["kafka", "kinesis", "s3"]);
  checkPath(flags.out ?? "-", "--out", ["postgres", "kafka", "s3"]);
  for (const name of ["late", "rejects", "state"] as const) checkPath(flags[name] ?? "-", spell(name), []);
  checkCombination(flags, hasOwnTimes(paths));
  // Checked here, or as the default of --input-zone it would be refused under that flag's name.
  if (flags.timeZone !== undefined) timeZone(flags.timeZone, "--time-zone");
  const { time, timeFormat, format, records, decimalMark, follow, keepOpen, late, rejects } = flags;
  return {
    paths,
    input: {
      ...{ time, timeFormat, format, records, decimalMark, follow, keepOpen },
      inputZone: flags.inputZone ?? flags.timeZone,
      maxDelay: flagMs(flags, "maxDelay"),
      maxAhead: flagMs(flags, "maxAhead"),
      idle: flagMs(flags, "idle"),
    },
    keys: (flags.key ?? []).flatMap(keyFields),
    id: flags.id === undefined ? undefined : { field: flags.id, horizonMs: positiveFlagMs(flags, "idHorizon") },
    window: windowOf(flags),
    allowedLatenessMs: flagMs(flags, "allowedLateness") ?? 0,
    earlyMs: flagMs(flags, "early"),
    panes: flags.panes,
    columns: columnsOf(flags),
    out: flags.out ?? "-",
    late,
    rejects,
    keepsState: flags.state !== undefined,
  };
}

/** The fields that a result may have, in order. */
export function resultColumns({ keys, window, columns, allowedLatenessMs, earlyMs, panes }: AggregateJob): string[] {
  const names = [...(keys.length > 0 ? ["key"] : []), ...(window ? ["start", "end"] : [])];
  names.push(...columns.map((column) => column.name));
  if (earlyMs !== undefined || panes !== undefined) names.push("timing");
  const revises = (allowedLatenessMs > 0 || earlyMs !== undefined) && panes !== "discarding";
  if (window && revises) names.push("revision", ...("gapMs" in window ? ["retract"] : []));
  return names;
}

/** Whether every input's records have a time without `--time`. */
export function hasOwnTimes(paths: readonly string[]): boolean {
  return paths.every((path) => ["kafka", "kinesis"].includes(systemOf(path)));
}

function checkCombination(flags: AggregateFlags, ownTimes: boolean): void {
  const given = (name: FlagName): boolean => flags[name] !== undefined;
  for (const [one, other, advice] of EXCLUSIVE) {
    if (given(one) && given(other)) throw usageError(`${spell(one)} cannot be used with ${spell(other)}: ${advice}`);
  }
  for (const [name, needed, purpose] of NEEDS) {
    if (given(name) && !needed.some(given)) {
      throw usageError(`${spell(name)} needs ${needed.map(spell).join(" or ")}, ${purpose}`);
    }
  }
  const untimed = given("time") ? undefined : [...(ownTimes ? [] : NEED_TIME), ...NEED_TIME_FIELD].find(given);
  if (untimed) throw usageError(`${spell(untimed)} needs --time, to name the field that holds each record's time`);
}

function spell(name: FlagName): string {
  return `--${name.replace(/[A-Z]/g, (capital) => `-${capital.toLowerCase()}`)}`;
}

function flagMs(flags: AggregateFlags, name: DurationFlag): number | undefined {
  const text = flags[name];
  return text === undefined ? undefined : durationMs(text, spell(name));
}

function positiveFlagMs(flags: AggregateFlags, name: DurationFlag): number | undefined {
  const ms = flagMs(flags, name);
  if (ms === 0) throw usageError(`${spell(name)} must be longer than zero`);
  return ms;
}

function windowOf(flags: AggregateFlags): AggregateJob["window"] {
  if (flags.window !== undefined) return { size: flags.window, slide: flags.slide, timeZone: flags.timeZone };
  const gapMs = positiveFlagMs(flags, "session");
  return gapMs === undefined ? undefined : { gapMs };
}

/** A comma that is part of a field's name is written `\,`. */
function keyFields(list: string): string[] {
  const fields = list.split(/(?<!\\),/).map((field) => field.replaceAll("\\,", ",").trim());
  if (fields.includes("")) throw usageError(`--key: "${list}" holds an empty name; write it like region,customer`);
  return fields;
}

function columnsOf(flags: AggregateFlags): Column[] {
  const named: Column[] = [
    ...FIELD_AGGREGATES.flatMap((kind) =>
      (flags[kind] ?? []).map((field) => ({ name: `${kind}_${field}`, kind, field })),
    ),
    ...(flags.quantile ?? []).map(quantileColumn),
  ];
  if (flags.count || named.length === 0) named.unshift({ name: "count", kind: "count" });
  return [...new Map(named.map((column) => [column.name, column])).values()];
}

function quantileColumn(text: string): Column {
  const [, field, fraction] = /^(.+):([01]|[01]?\.\d{1,9})$/s.exec(text) ?? [];
  const q = Number(fraction);
  if (field === undefined || q > 1) {
    throw usageError(`--quantile: "${text}" is not a field and a fraction from 0 to 1; write it like ms:0.99`);
  }
  // Moving the point in the text avoids 0.07 * 100, which is 7.000000000000001.
  return { name: `p${Number(`${fraction}e2`)}_${field}`, kind: "quantile", field, q };
}
