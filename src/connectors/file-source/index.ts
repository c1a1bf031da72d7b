import { Decoder } from "../../formats/input/decoder.js";
import { fieldProjection } from "../../formats/input/field-projection.js";
import type { Field, FieldRow } from "../../formats/input/fields.js";
import type { DecimalMark } from "../../formats/input/numbers.js";
import { objectProjection } from "../../formats/input/object-projection.js";
import type { Projection } from "../../formats/input/record-reader.js";
import { MillraceError } from "../../model/errors.js";
import type { Settings } from "../../model/settings.js";
import type { Source } from "../../model/source.js";
import { schemaCheck } from "../schema-check.js";
import { fieldSettings } from "../time-options.js";
import { FileReader } from "./file-reader.js";
import { isPipe } from "./is-pipe.js";
import { checkOptions, type FileSourceOptions } from "./options.js";

export type { Field, FieldRow, FileSourceOptions };

/**
 * Reads NDJSON, JSON, CSV, TSV or access logs, plain or gzipped. A path is a file, a folder, a glob, or `-` for
 * stdin; each file is a partition. JSON integers past 2^53 are bigints, and CSV cells are strings.
 *
 * @example
 * app.read("clicks", fileSource<Click>("logs/*.ndjson.gz", { time: "ts", maxDelay: "5s" }));
 */
export function fileSource<T = Record<string, unknown>>(
  paths: string | readonly string[],
  options: FileSourceOptions<T> = {},
): Source<T> {
  return source(paths, options, objectProjection(options.time, schemaCheck(options.schema, "fileSource")), {});
}

export interface FieldSourceOptions extends Omit<FileSourceOptions<never>, "schema"> {
  /** Settles numbers such as `1,234`. By default each field's own values must show it. */
  readonly decimalMark?: DecimalMark | undefined;
}

/** The command line's source: like `fileSource`, but it reads only `fields`, and so makes no object per record. */
export function fieldSource(
  paths: string | readonly string[],
  fields: readonly Field[],
  { decimalMark, ...options }: FieldSourceOptions = {},
): Source<FieldRow> {
  const { time } = options;
  if (typeof time === "function") throw new MillraceError("FIX_USAGE", "--time needs a field's name");
  const settings = fieldSettings(fields, decimalMark);
  return source(paths, { ...options, time }, fieldProjection(fields, time, decimalMark), settings);
}

function source<T>(
  paths: string | readonly string[],
  options: FileSourceOptions<T>,
  projection: Projection<T>,
  settings: Settings,
): Source<T> {
  const checked = checkOptions(paths, options);
  const decoding = { projection, time: checked.time, format: options.format, records: options.records };
  return {
    settings: { ...checked.settings, ...settings },
    finite: checked.mode === "finite",
    timing: checked.timing,
    usesHost: true,
    get readsOnce(): boolean {
      return checked.paths.some(isPipe);
    },
    open: (context) => FileReader.open(checked, new Decoder({ ...decoding, recycles: context.foldsAtOnce }), context),
  };
}
