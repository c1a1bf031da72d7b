import type { Doubt } from "../../formats/input/conventions.js";
import type { Decoded, Decoder, Progress } from "../../formats/input/decoder.js";
import type { Beyond } from "../../formats/input/layout.js";
import type { RecordWatcher } from "../../formats/input/slice.js";
import { MillraceError } from "../../model/errors.js";
import type { Feed } from "./feed.js";

/** Small enough that the values of a slice die young, and that a slice is a few thousand records at most. */
const SLICE_BYTES = 64 * 1024;
/** Values that are folded at once take so little time that what each slice costs would be a tenth of it. */
export const FOLDED_SLICE_BYTES = 256 * 1024;
/** A pipe cannot be read twice, so what is read ahead of it stays in memory. */
const PIPE_LOOKAHEAD_BYTES = 64 * 1024 * 1024;

/** A place in a feed, and how to read on from it. */
export interface Reading<T> {
  readonly decoder: Decoder<T>;
  readonly feed: Feed;
  readonly shown: string;
  readonly offset: number;
  readonly progress: Progress;
  /** What it means when the feed is dry. */
  readonly whenDry: Exclude<Beyond, "more">;
  readonly watcher?: RecordWatcher | undefined;
}

/** Why there is no slice. `"partial"` is `"dry"` with the start of a record left over. */
export type Stall = "loading" | "dry" | "partial" | "end" | "gone";

/** Decodes the next records, taking in more bytes than usual only for a record that needs them. */
export function nextSlice<T>({
  decoder,
  feed,
  shown,
  offset,
  progress,
  whenDry,
  watcher,
}: Reading<T>): Decoded<T> | Stall {
  for (let sizeBytes = decoder.recycles ? FOLDED_SLICE_BYTES : SLICE_BYTES; ; sizeBytes *= 4) {
    const { bytes, beyond } = feed.peek(offset, sizeBytes);
    if (beyond === "gone" || beyond === "loading") return beyond;
    const decoded = decoder.decode(shown, bytes, beyond === "dry" ? whenDry : beyond, progress, watcher);
    if (decoded) return decoded;
    if (beyond === "end" || (beyond === "dry" && whenDry === "end")) return "end";
    if (beyond === "dry") return progress.layout && bytes.length > 0 ? "partial" : "dry";
  }
}

/**
 * Reads ahead until every doubt is settled, and returns the conventions that settle them; undefined if the file moves
 * meanwhile. Throws if the input never tells. A `"pipe"` is left unreleased, and a `"finite pipe"` is waited for.
 */
export async function settleDoubts<T>(
  from: Reading<T>,
  doubts: readonly Doubt[],
  kind: "file" | "pipe" | "finite pipe",
): Promise<Progress["conventions"]> {
  let reading: Reading<T> = { ...from, watcher: undefined };
  for (;;) {
    const { conventions } = reading.progress;
    const doubt = doubts.find(({ topic }) => conventions?.[topic] === undefined);
    if (!doubt) return conventions;
    const tooFar = kind !== "file" && reading.offset - from.offset > PIPE_LOOKAHEAD_BYTES;
    const next = tooFar ? "end" : nextSlice(reading);
    if (typeof next === "object") {
      reading = { ...reading, offset: reading.offset + next.consumedBytes, progress: next.progress };
      if (kind === "file") reading.feed.release(reading.offset);
      // Lets signals through while a large file is searched.
      await new Promise(setImmediate);
    } else if (next === "gone") return undefined;
    else if (next === "loading" || (kind === "finite pipe" && next !== "end")) await reading.feed.changed();
    else throw new MillraceError("FIX_INPUT", `${from.shown}:${doubt.line}: ${doubt.question}`);
  }
}
