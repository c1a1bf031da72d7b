import type { Source } from "../../model/source.js";
import type { Field, FieldRow, FieldSourceOptions } from "../file-source/index.js";
import { maskUrl } from "../kit/secrets.js";
import { onlyFields } from "../kit/source-options.js";
import { misuse } from "../../model/options.js";
import { instantIn } from "../url-instant.js";
import { type KinesisSourceOptions, kinesisSource } from "./source.js";

const PARAMETERS = ["start", "region", "trimmed", "pollEvery"];

/** The command line's source: `fieldSource` for `kinesis://STREAM?start=latest`. The stream may be named by its ARN. */
export function kinesisSourceFromUrl(
  url: string,
  fields: readonly Field[],
  { decimalMark, format, records, follow, ...options }: FieldSourceOptions,
): Source<FieldRow> {
  const refuse = (problem: string): never => {
    throw misuse(maskUrl(url), problem);
  };
  const [, stream, query] = /^kinesis:\/\/([^?]+?)\/?(?:\?(.*))?$/is.exec(url) ?? refuse("expected kinesis://STREAM");
  const parameters = new URLSearchParams(query);
  for (const name of parameters.keys()) {
    if (!PARAMETERS.includes(name)) refuse(`there is no parameter "${name}"; they are ${PARAMETERS.join(", ")}`);
    if (parameters.getAll(name).length > 1) refuse(`"${name}" is given twice`);
  }
  if (records !== undefined || format === "csv" || format === "log") {
    refuse("each record of a stream is one JSON object, so --format and --records do not apply");
  }
  if (follow && options.keepOpen) refuse("--follow and --keep-open cannot be used together");
  const { start = "earliest", ...others } = Object.fromEntries(parameters);
  const timeOf = (text: string): Date =>
    new Date(instantIn(text) ?? refuse('"start" must be earliest, latest, or a time such as 2026-03-01T00:00:00Z'));
  return kinesisSource<FieldRow>(stream!, {
    ...(options as KinesisSourceOptions<FieldRow>),
    ...others,
    start: start === "earliest" || start === "latest" ? start : timeOf(start),
    finite: !follow && !options.keepOpen,
    ...onlyFields(fields, decimalMark),
  });
}
