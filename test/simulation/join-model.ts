// The right answers of joins, by comparing every record with every other. It shares no code with the product, and has
// no state, timers or watermark. Records are given in the order in which they are due.
import type { WindowRule } from "../model/batch-model.js";

export type Kind = "inner" | "left" | "full";

export interface Reach {
  readonly before: number;
  readonly after: number;
}

export interface Stamped<T> {
  readonly key: string;
  readonly value: T;
  readonly timestamp: number;
}

export interface SideRecord<T> extends Stamped<T> {
  readonly input: "left" | "right";
  readonly due: number;
}

export interface Answer<T> {
  readonly results: Stamped<object>[];
  readonly late: { input: string; value: T }[];
}

const DAY_MS = 86_400_000;

function answerOf<T>(results: Stamped<object>[], late: SideRecord<T>[]): Answer<T> {
  return { results, late: late.map(({ input, value }) => ({ input, value })) };
}

function alone<T>(kind: Kind, { input, key, value }: SideRecord<T>, timestamp: number, more = {}): Stamped<object>[] {
  if (kind === "inner" || (kind === "left" && input === "right")) return [];
  return [{ key, timestamp, value: { left: null, right: null, [input]: value, ...more } }];
}

function pairsOf<T>(records: SideRecord<T>[]): [SideRecord<T>, SideRecord<T>][] {
  const [lefts, rights] = [records.filter((r) => r.input === "left"), records.filter((r) => r.input === "right")];
  return lefts.flatMap((left) =>
    rights.filter((right) => right.key === left.key).map((right): [SideRecord<T>, SideRecord<T>] => [left, right]),
  );
}

export function intervalJoin<T>(records: SideRecord<T>[], kind: Kind, { before, after }: Reach): Answer<T> {
  const heldUntil = (record: SideRecord<T>): number => record.timestamp + (record.input === "left" ? after : before);
  const pairs = pairsOf(records).filter(([left, right]) => {
    const leftIsFirst = (left.due - right.due || records.indexOf(left) - records.indexOf(right)) < 0;
    const meet = leftIsFirst ? right.due <= heldUntil(left) : left.due <= heldUntil(right);
    return meet && right.timestamp >= left.timestamp - before && right.timestamp <= left.timestamp + after;
  });
  const matched = new Set(pairs.flat());
  const unmatched = records.filter((record) => !matched.has(record));
  const isLate = (record: SideRecord<T>): boolean => record.due > heldUntil(record);
  const results = pairs.map(([left, right]) => ({
    key: left.key,
    timestamp: Math.max(left.timestamp, right.timestamp),
    value: { left: left.value, right: right.value },
  }));
  const singles = unmatched.filter((r) => !isLate(r)).flatMap((record) => alone(kind, record, record.timestamp));
  return answerOf([...results, ...singles], unmatched.filter(isLate));
}

export function windowJoin<T>(records: SideRecord<T>[], kind: Kind, rule: WindowRule): Answer<T> {
  const openWindows = ({ timestamp, due }: SideRecord<T>) =>
    "windowsOf" in rule ? rule.windowsOf(timestamp).filter(([, end]) => end > due) : [];
  const members = new Map<string, SideRecord<T>[]>();
  for (const record of records) {
    for (const bounds of openWindows(record)) members.set(`${bounds}`, [...(members.get(`${bounds}`) ?? []), record]);
  }
  const results = [...members].flatMap(([name, inside]) => {
    const [start, end] = name.split(",").map(Number) as [number, number];
    const bounds = { start: new Date(start), end: new Date(end) };
    const pairs = pairsOf(inside);
    const matched = new Set(pairs.flat());
    return [
      ...pairs.map(([l, r]) => ({
        key: l.key,
        timestamp: end - 1,
        value: { left: l.value, right: r.value, ...bounds },
      })),
      ...inside.filter((record) => !matched.has(record)).flatMap((record) => alone(kind, record, end - 1, bounds)),
    ];
  });
  return answerOf(
    results,
    records.filter((record) => openWindows(record).length === 0),
  );
}

export function asOfJoin<T>(records: SideRecord<T>[], kind: Kind, deletes: (row: T) => boolean): Answer<T> {
  const late: SideRecord<T>[] = [];
  const changes: SideRecord<T>[] = [];
  /** The last of the changes so far that have the greatest timestamp up to `time`. */
  const changeAt = (key: string, time: number): SideRecord<T> | undefined =>
    changes
      .filter((change) => change.key === key && change.timestamp <= time)
      .sort((a, b) => a.timestamp - b.timestamp)
      .at(-1);
  const results: Stamped<object>[] = [];
  // A left record that is on time follows the table's changes of its instant.
  const turnOf = ({ input, timestamp, due }: SideRecord<T>): number =>
    input === "left" && due === timestamp ? due + 0.5 : due;
  for (const record of [...records].sort((a, b) => turnOf(a) - turnOf(b))) {
    const { key, value, timestamp, due } = record;
    const last = changeAt(key, due - 1);
    const remembered = last !== undefined && !(deletes(last.value) && due - last.timestamp > DAY_MS);
    if (remembered ? last.timestamp > timestamp : due - timestamp > DAY_MS) late.push(record);
    else if (record.input === "right") changes.push(record);
    else {
      const row = changeAt(key, timestamp);
      if (row && !deletes(row.value)) results.push({ key, timestamp, value: { left: value, right: row.value } });
      else results.push(...alone(kind, record, timestamp));
    }
  }
  return answerOf(results, late);
}
