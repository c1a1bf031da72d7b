import { MillraceError } from "../../model/errors.js";
import { logCells } from "./access-log.js";
import { RowObjects } from "./columns.js";
import { Conventions, type Doubt } from "./conventions.js";
import { RowSplitter } from "./csv/row-splitter.js";
import { DOCUMENT_START, DocumentFramer, type DocumentState } from "./json/document-framer.js";
import { onOneLine } from "./json/parse-json.js";
import { type Beyond, detectLayout, type InputFormat, type Layout } from "./layout.js";
import { MAX_RECORD_BYTES, RECORD_TOO_LONG } from "./limits.js";
import { frameLines, type Skipping } from "./line-framer.js";
import { Places } from "./places.js";
import type { Packer, Projection } from "./record-reader.js";
import { type RecordWatcher, Slice } from "./slice.js";
import { TimeReader, type TimeStyle } from "./time/time-reader.js";

/** All that decoding the rest of a file needs to know about the part before. Plain data, stored with the job. */
export interface Progress {
  /** The next line, from 1. */
  readonly line: number;
  readonly layout?: Layout;
  readonly skipping?: Skipping;
  readonly document?: DocumentState;
  readonly conventions?: Readonly<Record<string, string>>;
  /** The timestamp of the last record. */
  readonly previous?: number;
}

const USUAL_RECORD_BYTES = 48;

export const FILE_START: Progress = { line: 1 };

export interface Decoded<T> {
  readonly slice: Slice<T>;
  readonly consumedBytes: number;
  readonly progress: Progress;
  /** True when it took all the input that there is so far. */
  readonly atEnd: boolean;
  /** If there are any, the values are not to be used: decode again once the conventions are known. */
  readonly doubts: readonly Doubt[];
}

export interface DecoderOptions<T> {
  readonly projection: Projection<T>;
  readonly time: TimeStyle;
  readonly format: InputFormat | undefined;
  readonly records: string | undefined;
  /** A slice is done with before the next is decoded. Slices then share their memory, and values may be packed. */
  readonly recycles?: boolean | undefined;
}

/** Turns UTF-8 bytes into records. The records depend neither on earlier calls nor on the cuts. */
export class Decoder<T> {
  readonly recycles: boolean;
  private readonly places: Places | undefined;
  private readonly packer: Packer<T> | undefined;

  constructor(private readonly options: DecoderOptions<T>) {
    this.recycles = options.recycles ?? false;
    this.places = options.recycles ? new Places(0) : undefined;
    this.packer = options.recycles ? options.projection.packer?.() : undefined;
  }

  get paths(): readonly string[] {
    return this.options.projection.paths;
  }

  get leavesFieldsOut(): boolean {
    return this.options.projection.whole !== undefined;
  }

  /** Takes the complete records at the start of `bytes`. Undefined when it can take nothing yet. */
  decode(
    file: string,
    bytes: Buffer,
    beyond: Beyond,
    before: Progress,
    watcher?: RecordWatcher,
  ): Decoded<T> | undefined {
    const { projection, format, records } = this.options;
    const clues = { file, format, hasRecordsPath: records !== undefined, paths: projection.paths };
    const detected = before.layout ? undefined : detectLayout(bytes, beyond, clues);
    const layout = before.layout ?? detected?.layout;
    if (!layout) return bytes.length > MAX_RECORD_BYTES ? this.decodeOversized(file, bytes, before) : undefined;

    const { columns, delimiter, newline } = layout;
    const conventions = new Conventions(before.conventions);
    const time = new TimeReader(this.options.time, conventions, before.previous ?? Number.NaN);
    const reader = projection.reader({ columns, delimiter, conventions, time });
    const line = before.line + (detected?.skipLines ?? 0);
    const { packer, places = new Places(Math.ceil(bytes.length / USUAL_RECORD_BYTES)) } = this;
    const slice = new Slice(bytes, line, { file, reader, columns, conventions, time, watcher, places, packer });
    if (detected?.warning) slice.warnings.push(detected.warning);

    const from = detected?.skipBytes ?? 0;
    const final = beyond === "end";
    const { consumedBytes, state } =
      layout.format === "json"
        ? new DocumentFramer(slice, final, newline, records?.split(".") ?? [], before.document ?? DOCUMENT_START).frame(
            from,
          )
        : frameLines(slice, from, final, layout, before.skipping === true);
    if (consumedBytes === 0 && slice.rejects.length === 0) return undefined;

    const progress: Progress = {
      line: slice.line,
      layout,
      conventions: conventions.settled,
      ...(typeof state === "boolean" ? state && { skipping: state } : { document: state }),
      ...(!Number.isNaN(time.previous) && { previous: time.previous }),
    };
    const atEnd = beyond !== "more" && consumedBytes === bytes.length;
    return { slice, consumedBytes, progress, atEnd, doubts: conventions.doubts };
  }

  /** The value at `index` together with its record as it was read, where the projection leaves fields out. */
  whole({ slice, progress }: Decoded<T>, index: number): T {
    const value = slice.valueAt(index);
    const { format, columns, delimiter } = progress.layout!;
    const { start, end } = slice.placeOf(index);
    const text = slice.textOf(start, end);
    if (format === "json" || format === "ndjson") {
      return this.options.projection.whole?.(value, onOneLine(text)) ?? value;
    }
    const cells = format === "log" ? logCells(text.trim()) : (new RowSplitter(delimiter!).split(text) as string[]);
    return this.options.projection.whole?.(value, JSON.stringify(new RowObjects(columns).of(cells))) ?? value;
  }

  /** The first line is past the limit. As JSON it is a bad record like any other; as a header it is the end. */
  private decodeOversized(file: string, bytes: Buffer, before: Progress): Decoded<T> | undefined {
    if (this.options.format === undefined && /^\s*\{/.test(bytes.toString("utf8", 0, 1024))) {
      return new Decoder({ ...this.options, format: "ndjson" }).decode(file, bytes, "more", before);
    }
    throw new MillraceError("FIX_INPUT", `${file}: the start of the file holds no record: ${RECORD_TOO_LONG}`);
  }
}
