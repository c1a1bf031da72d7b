import type { Doubt } from "../../formats/input/conventions.js";
import { FILE_START, type Progress } from "../../formats/input/decoder.js";
import { quotedList } from "../../formats/input/fault.js";
import { FieldCensus } from "../../formats/input/field-census.js";
import { MillraceError } from "../../model/errors.js";
import type { Cursor, Surroundings } from "./cursor.js";
import { FileHandle, type InputFile } from "./input-file.js";
import { nextSlice, type Reading, settleDoubts } from "./next-slice.js";
import { openFeed } from "./open-feed.js";
import { PrefetchBudget } from "./stream-feed.js";

/**
 * Reads the start of each file that is still unread, so that a misspelt field or an ambiguous date fails the run
 * before anything is stored or overwritten. `proven` says that the fields have been found in an earlier run.
 * A field may also be in the files `elsewhere`, which other readers have. Returns true if there was a record to look at.
 */
export async function survey<T>(
  cursors: readonly Cursor<T>[],
  elsewhere: readonly InputFile[],
  surroundings: Surroundings<T>,
  proven: boolean,
): Promise<boolean> {
  const { decoder, mode, warn } = surroundings;
  const nowhere = new Set(proven ? [] : decoder.paths);
  const lacking: { file: InputFile; census: FieldCensus }[] = [];
  let sawRecords = false;
  for (const cursor of cursors) {
    const file = cursor.file!;
    const census = new FieldCensus(decoder.paths);
    cursor.adopt(await readStart(file, cursor.mark.progress, census, surroundings));
    if (census.records === 0) continue;
    sawRecords = true;
    for (const path of nowhere) if (!census.missing.includes(path)) nowhere.delete(path);
    if (census.missing.length > 0) lacking.push({ file, census });
  }

  const [first, ...others] = lacking;
  if (!first) return sawRecords;
  for (const file of elsewhere) {
    if (nowhere.size === 0) break;
    const census = new FieldCensus(decoder.paths);
    await readStart(file, FILE_START, census, surroundings);
    for (const path of nowhere) if (!census.missing.includes(path)) nowhere.delete(path);
  }
  const complaint = first.census.complaint(first.file.shown)!;
  if (nowhere.size > 0 && mode !== "follow") throw new MillraceError("FIX_INPUT", complaint);
  warn(complaint);
  if (others.length > 0)
    warn(`a field in use is also missing from ${quotedList(others.map(({ file }) => file.shown))}`);
  return sawRecords;
}

/** Returns the conventions that the start of the file needs. */
async function readStart<T>(
  file: InputFile,
  progress: Progress,
  census: FieldCensus,
  { decoder, descriptors, mode }: Surroundings<T>,
): Promise<Progress["conventions"]> {
  const feed = openFeed(new FileHandle(file, descriptors), {
    prefetch: new PrefetchBudget(256 * 1024),
    growing: mode !== "finite",
  });
  const whenDry = mode === "finite" ? "end" : "open";
  let reading: Reading<T> = { decoder, feed, shown: file.shown, offset: 0, progress, whenDry, watcher: census };
  try {
    let doubts: readonly Doubt[] = [];
    do {
      const next = nextSlice(reading);
      if (next === "loading") await feed.changed();
      else if (typeof next === "string") break;
      else {
        doubts = doubts.length > 0 ? doubts : next.doubts;
        reading = { ...reading, offset: reading.offset + next.consumedBytes, progress: next.progress };
        feed.release(reading.offset);
      }
    } while (reading.offset === 0 || !census.done);
    // A misspelt field is the likelier mistake, and so is reported first.
    return census.missing.length > 0 ? undefined : await settleDoubts(reading, doubts, "file");
  } finally {
    feed.close();
  }
}
