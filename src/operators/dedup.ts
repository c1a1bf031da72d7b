import type { Computation, Context } from "../model/computation.js";
import { type KeyedRecord, MAX_TIME, type Timer } from "../model/record.js";
import { badValue } from "./accessor.js";

/** Ids are compared as text, like keys: `7`, `7n` and `"7"` are one id. */
export type RecordId = string | number | bigint;

/** The wall time from which the id may be forgotten; or, while its first record waits, that record's timestamp. */
type Memory = number | [claimedTimestamp: number];

type Outputs<T> = { readonly duplicates: T };
type DedupContext<T> = Context<T, Memory, Outputs<T>>;

const WALL = { domain: "wall" } as const;

/** The key under which an id is remembered, `<length of key>:<key><id>`: each is a small row, and a hot key spreads. */
export function keyWithId(key: string, id: unknown): string {
  if (typeof id === "number" && Math.abs(id) > Number.MAX_SAFE_INTEGER) {
    throw badValue("dedup", id, "an id past 2^53 may have been rounded, so return it as a string or a bigint");
  }
  if (typeof id === "string" ? id !== "" : typeof id === "bigint" || Number.isFinite(id)) {
    return `${key.length}:${key}${id}`;
  }
  throw badValue("dedup", id, "every record needs an id: a string, a number or a bigint; filter out those with none");
}

export function keyWithoutId(keyAndId: string): string {
  const start = keyAndId.indexOf(":") + 1;
  return keyAndId.slice(start, start + Number.parseInt(keyAndId, 10));
}

/** Passes on the first record of each key that `keyWithId` made. */
export class Dedup<T> implements Computation<T, T, Memory, Outputs<T>> {
  readonly timersAtEnd = "discard";

  constructor(private readonly horizonMs: number) {}

  /**
   * Copies of a record may be due at different times in different partitions, and one may be late where another is
   * not. The one that is due first must win, whichever arrives first. So a first record that is behind claims the
   * id for its timestamp, and then waits, along with any copy that is also behind.
   */
  readonly ordered = (ctx: DedupContext<T>, record: KeyedRecord<T>): boolean => {
    if (record.due <= record.timestamp) return false;
    const memory = ctx.state.get();
    if (memory === undefined) ctx.state.set([record.timestamp]);
    return mayWin(memory, record);
  };

  processRecord(ctx: DedupContext<T>, record: KeyedRecord<T>): void {
    if (!mayWin(ctx.state.get(), record)) {
      ctx.produceTo("duplicates", record.value);
      return;
    }
    ctx.state.set(ctx.now + this.horizonMs);
    ctx.setTimer("forget", Math.min(record.due + this.horizonMs, MAX_TIME));
    ctx.produce(record.value);
  }

  processTimer(ctx: DedupContext<T>, timer: Timer): void {
    const keepUntil = ctx.state.get() as number;
    if (timer.domain === "event" && ctx.now < keepUntil) ctx.setTimer("forget", keepUntil, WALL);
    else ctx.state.clear();
  }
}

function mayWin(memory: Memory | undefined, record: KeyedRecord<unknown>): boolean {
  return memory === undefined || (typeof memory !== "number" && memory[0] === record.timestamp);
}
