import { createReadStream, statSync } from "node:fs";
import { Decoder, FILE_START } from "../formats/input/decoder.js";
import { fieldProjection } from "../formats/input/field-projection.js";
import type { FieldRow } from "../formats/input/fields.js";
import { objectProjection } from "../formats/input/object-projection.js";
import type { Slice } from "../formats/input/slice.js";
import { MillraceError, messageOf } from "../model/errors.js";
import { timeZone } from "../model/time-zone.js";

const AMBIGUOUS_TIME =
  "its time does not show which is the day and which the month; write it like 2026-02-01T00:00:00Z";

/** Lines that are valid JSON, as they were written. */
export interface JsonLines {
  readonly file: string;
  readonly jsons: string[];
  readonly lineNumbers: number[];
  /** Empty unless a field was named. */
  readonly ids: string[];
  /** Likewise. */
  readonly timestamps: readonly number[];
}

/** Reads a file, or stdin for `-`. It yields every line before the first bad one, and then throws. */
export async function* readJsonLines(
  path: string,
  idField: string | undefined,
  timeField?: string,
): AsyncGenerator<JsonLines> {
  const file = path === "-" ? "stdin" : path;
  const decoder = new Decoder<unknown>({
    projection:
      idField === undefined
        ? objectProjection(timeField)
        : fieldProjection([{ path: idField, as: "text", required: true }], timeField, undefined),
    time: { format: undefined, zone: timeZone("UTC", "the zone") },
    format: "ndjson",
    records: undefined,
  });
  let progress = FILE_START;
  let unread: Buffer = Buffer.alloc(0);
  for await (const chunk of chunksOf(path)) {
    if (chunk) unread = Buffer.concat([unread, chunk]);
    const decoded = decoder.decode(file, unread, chunk ? "pause" : "end", progress);
    if (!decoded) continue;
    progress = decoded.progress;
    unread = unread.subarray(decoded.consumedBytes);
    // A stream cannot be read ahead to tell day from month.
    const doubts = decoded.doubts.map(({ line }) => ({ line, reason: AMBIGUOUS_TIME }));
    const [bad] = [...decoded.slice.rejects, ...doubts].sort((one, other) => one.line - other.line);
    yield linesIn(decoded.slice, bad?.line ?? Number.POSITIVE_INFINITY, idField !== undefined);
    if (bad) throw new MillraceError("FIX_INPUT", `${file}:${bad.line}: ${bad.reason}`);
  }
}

/** Checked first, so that a misspelt name does not leave the input half sent. */
export function requireFile(path: string): void {
  const stats = statSync(path, { throwIfNoEntry: false });
  if (!stats || stats.isDirectory()) {
    throw new MillraceError("FIX_INPUT", `${path}: ${stats ? "is a folder; name its files" : "no such file"}`);
  }
}

function linesIn(slice: Slice<unknown>, endLine: number, hasIds: boolean): JsonLines {
  const lines: JsonLines = { file: slice.file, jsons: [], lineNumbers: [], ids: [], timestamps: [...slice.timestamps] };
  for (let index = 0; index < slice.values.length; index++) {
    const { start, end, line } = slice.placeOf(index);
    if (line >= endLine) break;
    lines.jsons.push(slice.textOf(start, end).trim());
    lines.lineNumbers.push(line);
    if (hasIds) lines.ids.push((slice.values[index] as FieldRow)[0] as string);
  }
  return lines;
}

/** The end is one more chunk, which is undefined. */
async function* chunksOf(path: string): AsyncGenerator<Buffer | undefined> {
  try {
    yield* path === "-" ? process.stdin : createReadStream(path, { highWaterMark: 256 << 10 });
  } catch (error) {
    throw new MillraceError("FIX_INPUT", `cannot read ${path}: ${messageOf(error)}`, { cause: error });
  }
  yield undefined;
}
