import type { Duration } from "../../model/duration.js";
import { misuse } from "../../model/options.js";
import type { Source } from "../../model/source.js";
import type { Field, FieldRow, FieldSourceOptions } from "../file-source/index.js";
import { maskUrl } from "../kit/secrets.js";
import { onlyFields } from "../kit/source-options.js";
import { UrlQuery } from "../url-query.js";
import { kinesisSource } from "./source.js";
import type { KinesisSourceOptions } from "./source-options.js";

const PARAMETERS = ["from", "region", "skipLost", "pollEvery"];

/** The command line's source: `fieldSource` for `kinesis://STREAM?from=latest`. The stream may be named by its ARN. */
export function kinesisSourceFromUrl(
  url: string,
  fields: readonly Field[],
  { decimalMark, format, records, follow, ...options }: FieldSourceOptions,
): Source<FieldRow> {
  const refuse = (problem: string): never => {
    throw misuse(maskUrl(url), problem);
  };
  const [, stream] = /^kinesis:\/\/([^?]+?)\/?(?:\?|$)/i.exec(url) ?? refuse("expected kinesis://STREAM");
  const query = new UrlQuery(url, PARAMETERS);
  if (records !== undefined || format === "csv" || format === "log") {
    refuse("each record of a stream is one JSON object, so --format and --records do not apply");
  }
  if (follow && options.keepOpen) refuse("--follow and --keep-open cannot be used together");
  return kinesisSource<FieldRow>(stream!, {
    ...(options as KinesisSourceOptions<FieldRow>),
    from: query.startingPoint("from"),
    region: query.text("region"),
    skipLost: query.flag("skipLost"),
    pollEvery: query.text<Exclude<Duration, number>>("pollEvery"),
    finite: !follow && !options.keepOpen,
    ...onlyFields(fields, decimalMark),
  });
}
