import type { IncomingHttpHeaders } from "node:http";
import { gunzipSync } from "node:zlib";
import { Decoder, FILE_START } from "../../formats/input/decoder.js";
import { quoted } from "../../formats/input/fault.js";
import type { Projection } from "../../formats/input/record-reader.js";
import { MillraceError, messageOf } from "../../model/errors.js";
import { timeZone } from "../../model/time-zone.js";
import { MAX_REQUEST_RECORDS } from "../../rpc/ingest/limits.js";

/** Both as it is sent and once it is inflated. */
export const MAX_BODY_BYTES = 4 << 20;

export type BodyKind = "json" | "ndjson";

const KINDS: readonly (readonly [RegExp, BodyKind])[] = [
  [/^application\/(x-)?(ndjson|jsonl|json-?lines)$/, "ndjson"],
  [/^application\/([\w.-]+\+)?json$/, "json"],
];

export class HttpRefusal extends Error {
  constructor(
    readonly status: number,
    message: string,
    /** Of the body, from 1. */
    readonly line?: number,
  ) {
    super(message);
  }
}

export function tooLarge(): HttpRefusal {
  return new HttpRefusal(413, "the body is larger than the limit of 4 MiB; send several requests");
}

export function bodyKind(headers: IncomingHttpHeaders): BodyKind {
  const [type = "", ...parameters] = (headers["content-type"] ?? "").toLowerCase().split(/\s*;\s*/);
  const kind = KINDS.find(([pattern]) => pattern.test(type))?.[1];
  if (!kind) {
    throw new HttpRefusal(415, `the Content-Type is ${quoted(type)}, not application/json or application/x-ndjson`);
  }
  if (parameters.some((parameter) => /^charset=(?!"?(utf-?8|us-ascii)"?$)/.test(parameter))) {
    throw new HttpRefusal(415, "the body must be UTF-8");
  }
  return kind;
}

export function inflated(body: Buffer, headers: IncomingHttpHeaders): Buffer {
  const encoding = headers["content-encoding"]?.toLowerCase() ?? "identity";
  if (encoding === "identity") return body;
  if (encoding !== "gzip") throw new HttpRefusal(415, `the Content-Encoding is ${quoted(encoding)}, not gzip or none`);
  try {
    return gunzipSync(body, { maxOutputLength: MAX_BODY_BYTES });
  } catch (error) {
    throw error instanceof RangeError ? tooLarge() : new HttpRefusal(400, `the body is not gzip: ${messageOf(error)}`);
  }
}

/** The text of each record, and the line that it starts on. They are framed as in a file, and parsed by the intake. */
export function recordsIn(body: Buffer, format: BodyKind): { jsons: string[]; lines: number[] } {
  const time = { format: undefined, zone: timeZone("UTC", "zone") };
  const decoder = new Decoder({ projection: textProjection(), time, format, records: undefined });
  try {
    const slice = decoder.decode("the body", body, "end", FILE_START)?.slice;
    if (!slice) throw new HttpRefusal(400, "the body is empty");
    const [bad] = slice.rejects;
    if (bad) throw new HttpRefusal(400, bad.reason.replace("the file", "the body"), bad.line);
    return { jsons: slice.values, lines: slice.values.map((_, index) => slice.placeOf(index).line) };
  } catch (error) {
    throw MillraceError.is(error) ? new HttpRefusal(400, error.message) : error;
  }
}

function textProjection(): Projection<string> {
  let count = 0;
  const json = (text: string): string => {
    if (++count <= MAX_REQUEST_RECORDS) return text;
    throw new HttpRefusal(413, `a request holds at most ${MAX_REQUEST_RECORDS} records; send several`);
  };
  return { paths: [], reader: () => ({ timestamp: Number.NaN, json, row: String, parsed: String }) };
}
