import { logCells } from "./access-log.js";
import { RowSplitter } from "./csv/row-splitter.js";
import { CR, type Layout, LF } from "./layout.js";
import { MAX_RECORD_BYTES, RECORD_TOO_LONG } from "./limits.js";
import type { Slice } from "./slice.js";

/** Where a framer stopped. */
export interface Framed<State> {
  readonly consumedBytes: number;
  readonly state: State;
}

/** True while passing over the rest of a line that was too long. */
export type Skipping = boolean;

/** Takes the record that begins with the line `[start, end)`. Returns the record's end, or -1 to wait for more. */
type TakeLine = (start: number, end: number) => number;

const QUOTE = 34;
const TOTAL = /^(?:grand |sub)?totals?:?$|^(?:sum|summe|gesamt):?$/i;

/** Finds the records of NDJSON, CSV or a log. Unless `final`, a last line with no end is left unread. */
export function frameLines<T>(
  slice: Slice<T>,
  from: number,
  final: boolean,
  layout: Layout,
  skipping: Skipping,
): Framed<Skipping> {
  const { bytes } = slice;
  const { newline, format } = layout;
  const take = format === "ndjson" ? jsonLine(slice) : format === "log" ? logLine(slice) : csvRow(slice, layout, final);
  // The scanner is kept within whole lines: one read past the end of the bytes would slow all of its reads.
  const scanBefore = format === "ndjson" ? bytes.lastIndexOf(newline) : 0;
  const packs = newline === LF && bytes.length <= MAX_RECORD_BYTES;
  let at = from;
  while (at < bytes.length) {
    if (!skipping && at < scanBefore) {
      const packedUntil = packs ? slice.packLines(at, scanBefore) : at;
      if (packedUntil > at) {
        at = packedUntil;
        continue;
      }
      let end = slice.scan(at);
      if (end > 0 && newline === LF && bytes[end] === CR) end++;
      if (end > 0 && bytes[end] === newline && end - at <= MAX_RECORD_BYTES) {
        slice.addJson(at, end, true);
        slice.line++;
        at = end + 1;
        continue;
      }
    }

    const found = bytes.indexOf(newline, at);
    let end = found < 0 ? bytes.length : found;
    if (skipping || end - at > MAX_RECORD_BYTES) {
      const hint = format === "ndjson" ? "; if it holds an array of records, name that with --records" : "";
      if (!skipping) slice.reject(RECORD_TOO_LONG + hint, at, at + 1024);
      skipping = found < 0;
      if (skipping) return { consumedBytes: end, state: true };
    } else {
      end = found >= 0 || final ? take(at, end) : -1;
      if (end < 0) break;
    }
    slice.line++;
    at = Math.min(end + 1, bytes.length);
  }
  return { consumedBytes: at, state: skipping };
}

function jsonLine<T>(slice: Slice<T>): TakeLine {
  return (start, end) => {
    slice.addJson(start, end, false);
    return end;
  };
}

function logLine<T>(slice: Slice<T>): TakeLine {
  return (start, end) => {
    const line = slice.textOf(start, end).trim();
    try {
      if (line !== "") slice.addRow(logCells(line), start, end);
    } catch (fault) {
      slice.rejectFor(fault, start, end);
    }
    return end;
  };
}

function csvRow<T>(slice: Slice<T>, { columns, delimiter, newline }: Layout, final: boolean): TakeLine {
  const splitter = new RowSplitter(delimiter!);

  function add(cells: readonly string[], start: number, end: number): void {
    let width = cells.length;
    while (width > 0 && cells[width - 1] === "") width--;
    if (width === 0 || isHeader(cells, columns)) return;
    if (width > columns.length || cells.length < columns.length) {
      const count = Math.max(width, Math.min(cells.length, columns.length));
      slice.reject(
        `the row has ${count} ${count === 1 ? "cell" : "cells"}, but the header has ${columns.length}`,
        start,
        end,
      );
      return;
    }
    const before = slice.count;
    slice.addRow(cells, start, end);
    if (final && end + 64 >= slice.bytes.length && slice.count > before && TOTAL.test(cells[0]!)) {
      slice.warnings.push(`${slice.file}:${slice.line}: this looks like a row of totals, and is counted as a record`);
    }
  }

  return (start, lineEnd) => {
    let end = lineEnd;
    let cells = splitter.split(slice.textOf(start, end));
    if (cells === "open") {
      end = quotedRowEnd(slice.bytes, start, lineEnd, newline, final);
      if (end < 0) return -1;
      cells = splitter.split(slice.textOf(start, end));
    }
    if (typeof cells === "string") {
      // Only the first line is given up, so that one stray quote does not take the rows below with it.
      const problem = cells === "open" ? "is never closed" : "is not closed, or has text after its closing quote";
      slice.reject(`a quoted cell ${problem}`, start, lineEnd);
      return lineEnd;
    }
    add(cells, start, end);
    for (let at = lineEnd; at < end; at++) if (slice.bytes[at] === newline) slice.line++;
    return end;
  };
}

/** Files that were joined end to end repeat their header. */
function isHeader(cells: readonly string[], columns: readonly string[]): boolean {
  return cells[0] === columns[0] && columns.length > 1 && columns.every((name, index) => cells[index] === name);
}

/** The first line end at which the cell left open at `lineEnd` is closed; `lineEnd` if there is none; -1 to wait. */
function quotedRowEnd(bytes: Buffer, start: number, lineEnd: number, newline: number, final: boolean): number {
  const limit = Math.min(bytes.length, start + MAX_RECORD_BYTES + 1);
  let open = true;
  for (let at = lineEnd; at < limit; at++) {
    if (bytes[at] === QUOTE) open = !open;
    else if (bytes[at] === newline && !open) return at;
  }
  if (limit - start > MAX_RECORD_BYTES) return lineEnd;
  if (!final) return -1;
  return open ? lineEnd : limit;
}
