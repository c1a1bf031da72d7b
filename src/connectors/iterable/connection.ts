import { types } from "node:util";
import { show } from "../../engine/handler-error.js";
import { MillraceError } from "../../model/errors.js";
import { misuse } from "../../model/options.js";
import type { ConnectContext, Message, SourceChunk, SourceConnection } from "../kit/source-types.js";
import { Gatherer } from "./gatherer.js";
import { LineSplitter } from "./line-splitter.js";

export type Items = AsyncIterable<unknown> | Iterable<unknown> | Promise<AsyncIterable<unknown> | Iterable<unknown>>;
export type Opener = (start: { readonly position: unknown; readonly signal: AbortSignal }) => Items;

export interface Place {
  /** What the user's function is given. */
  readonly after: unknown;
  /** The lines so far, where there are lines. */
  readonly lines: number;
}

export interface Reading {
  readonly open: Opener;
  readonly position: "count" | ((item: unknown) => unknown) | undefined;
  readonly lines: boolean | undefined;
  readonly hasFormat: boolean;
}

const START: Place = { after: undefined, lines: 0 };

export function iterableConnection(reading: Reading, context: ConnectContext<Place>): SourceConnection<Place> {
  let attempts = 0;
  const read = (
    _partition: string,
    place: Place | undefined,
    signal: AbortSignal,
  ): AsyncIterable<SourceChunk<Place>> => {
    if (reading.position === undefined && place !== undefined) {
      context.warn("the iterable has no `position`, so it cannot be resumed: all that it gives now is counted as new");
    }
    return chunksOf(reading, place ?? START, signal, attempts++ > 0);
  };
  return {
    partitions: () => [{ name: "items", share: 0 }],
    read,
    async hasMore(_partition, place): Promise<boolean> {
      for await (const { messages, values } of chunksOf(reading, place ?? START, context.signal, true)) {
        if ((messages ?? values)?.length) return true;
      }
      return false;
    },
  };
}

/** An iterable cannot say that it has caught up, so one that is quiet is taken to have, unless it failed last time. */
async function* chunksOf(
  reading: Reading,
  start: Place,
  signal: AbortSignal,
  hasFailed: boolean,
): AsyncGenerator<SourceChunk<Place>> {
  const { open, position, hasFormat } = reading;
  const items = await open({
    signal,
    get position(): unknown {
      if (position !== undefined) return start.after;
      throw misuse("iterableSource", "its function takes a position, so the option `position` must say what that is");
    },
  });
  const gatherer = new Gatherer(items, signal);
  const isByteStream = (items as { readableObjectMode?: boolean }).readableObjectMode === false;
  let count = position === "count" ? ((start.after as number | undefined) ?? 0) : 0;
  let splitter: LineSplitter | undefined;
  let isFirst = true;
  try {
    for (let batch = await gatherer.next(); batch; batch = await gatherer.next()) {
      const { items: taken, caughtUp } = batch;
      if (taken.length === 0) {
        if (!isFirst || !hasFailed) yield { caughtUp };
        continue;
      }
      if (isFirst && (reading.lines ?? (isByteStream || (!hasFormat && types.isUint8Array(taken[0]))))) {
        if (typeof position === "function") throw misuse("iterableSource", 'the `position` of lines must be "count"');
        splitter = new LineSplitter(count, start.lines);
      }
      isFirst = false;
      if (splitter) {
        yield { messages: splitter.split(taken.map(checkedBytes)), position: placeOf(splitter), caughtUp };
        continue;
      }
      count += taken.length;
      const after = typeof position === "function" ? checkedPosition(position, taken.at(-1)) : count;
      const records = hasFormat ? { messages: taken.map(messageOf) } : { values: taken };
      yield { ...records, position: { after, lines: 0 }, caughtUp };
    }
    if (splitter && !signal.aborted) yield { messages: splitter.end(), position: placeOf(splitter) };
  } finally {
    gatherer.close();
  }
}

function placeOf({ sizeBytes, lines }: LineSplitter): Place {
  return { after: sizeBytes, lines };
}

function messageOf(item: unknown): Message {
  return { value: checkedBytes(item) };
}

function checkedBytes(item: unknown): Uint8Array | string {
  if (typeof item === "string" || types.isUint8Array(item)) return item;
  const rule = "with `format` or `lines`, each item must be text or bytes";
  throw new MillraceError("FIX_HANDLER", `the iterable gave ${show(item)}; ${rule}`);
}

function checkedPosition(positionOf: (item: unknown) => unknown, item: unknown): unknown {
  const position = positionOf(item);
  if (position !== undefined) return position;
  throw new MillraceError("FIX_HANDLER", `the iterable's \`position\` gave undefined for ${show(item)}`);
}
