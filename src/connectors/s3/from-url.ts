import type { Sink } from "../../model/sink.js";
import type { Source } from "../../model/source.js";
import type { Field, FieldRow, FieldSourceOptions } from "../file-source/index.js";
import { onlyFields } from "../kit/source-options.js";
import { s3Sink } from "./sink.js";
import { s3Source } from "./source.js";

/** The command line's source: `fieldSource` for `s3://` URLs. */
export function s3SourceFromUrls(
  urls: readonly string[],
  fields: readonly Field[],
  { decimalMark, ...options }: FieldSourceOptions,
): Source<FieldRow> {
  return s3Source<FieldRow>(urls, {
    ...options,
    time: options.time as string | undefined,
    ...onlyFields(fields, decimalMark),
  });
}

/** The command line's sink: CSV if it is given `columns`, and otherwise NDJSON. */
export function s3SinkFromUrl(
  url: string,
  { columns }: { readonly columns?: readonly string[] | undefined } = {},
): Sink<unknown> {
  return s3Sink(url, columns && { format: "csv", columns });
}
