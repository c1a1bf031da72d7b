import type { Computation } from "../../src/model/computation.js";
import type { DueRecord } from "../model/batch-model.js";
import type { Event } from "../model/workload.js";
import type { Random } from "./random.js";

const QUIET_MS = 5;

interface Digest {
  readonly key: string;
  readonly at: number;
  readonly hash: number;
}

interface Ticket {
  readonly id: number;
  readonly key: string;
  readonly serial: number;
  readonly luck: number;
}

const mix = (hash: number | undefined, value: number): number => ((hash ?? 7) * 31 + value + 2) % 1_000_003;
const cancelsTimer = (event: Event): boolean => event.cents % 4 === 0;

/** Each output depends on the order of all the records and timers that its key has seen. */
export const digest: Computation<Event, Digest, number> = {
  ordered: true,
  processRecord(ctx, { value }) {
    ctx.state.set(mix(ctx.state.get(), value.id));
    ctx.produce({ key: ctx.key, at: ctx.watermark, hash: ctx.state.get()! });
    if (cancelsTimer(value)) ctx.clearTimer("quiet");
    else ctx.setTimer("quiet", ctx.watermark + QUIET_MS);
  },
  processTimer(ctx, { time }) {
    ctx.state.set(mix(ctx.state.get(), -1));
    ctx.produce({ key: ctx.key, at: time, hash: ctx.state.get()! });
  },
};

/** What `digest` must produce from records in due order. */
export function digestsOf(records: readonly DueRecord[]): Digest[] {
  return [...new Set(records.map(({ value }) => value.key))].flatMap((key) => {
    const own = records.filter(({ value }) => value.key === key);
    const digests: Digest[] = [];
    const add = (at: number, value: number) => digests.push({ key, at, hash: mix(digests.at(-1)?.hash, value) });
    for (const [index, { value, due }] of own.entries()) {
      add(due, value.id);
      if (!cancelsTimer(value) && due + QUIET_MS <= (own[index + 1]?.due ?? Infinity)) add(due + QUIET_MS, -1);
    }
    return digests;
  });
}

export function relay<T>(ordered: boolean): Computation<T, T, never> {
  return { ordered, processRecord: (ctx, { value }) => ctx.produce(value) };
}

/** Numbers each key's records as they happen to arrive, and draws anew whenever a record is run again. */
export function lottery(random: Random): Computation<Event, Ticket, number> {
  return {
    processRecord(ctx, { value }) {
      const serial = ctx.state.get() ?? 0;
      ctx.state.set(serial + 1);
      ctx.produce({ id: value.id, key: ctx.key, serial, luck: random.between(0, 1e9) });
    },
  };
}

/** Keeps each ticket in map state, and passes it on when a wall timer fires. */
export function reminder(random: Random): Computation<Ticket, Ticket, never> {
  return {
    processRecord(ctx, { value }) {
      ctx.map<string, Ticket>("held").set(String(value.luck), value);
      ctx.setTimer(String(value.luck), ctx.now + random.between(0, 100), { domain: "wall" });
    },
    processTimer(ctx, { tag }) {
      const held = ctx.map<string, Ticket>("held");
      ctx.produce(held.get(tag)!);
      held.delete(tag);
    },
  };
}
