import { Decoder } from "../../formats/input/decoder.js";
import { type Duration, durationMs } from "../../model/duration.js";
import { checkOptionNames, misuse } from "../../model/options.js";
import type { Source, SourceReader } from "../../model/source.js";
import { type AwsConnection, CONNECTION_OPTIONS, splitConnection } from "../aws/connection.js";
import { checkOptions, type FileSourceOptions } from "../file-source/options.js";
import { plannedSource } from "../kit/source.js";
import { planMessages } from "../kit/source-options.js";
import type { Message, SourceConnector } from "../kit/source-types.js";
import { parseS3Url } from "./location.js";
import type { S3Position } from "./object-reader.js";

/**
 * How `s3Source` reads: as `fileSource` does, and from where.
 *
 * @example
 * s3Source<Click>("s3://acme/clicks/", { time: "ts", follow: true, maxDelay: "10m", region: "eu-west-1" })
 */
export interface S3SourceOptions<T = unknown> extends FileSourceOptions<T>, AwsConnection {
  /** With `follow`, how often to list the objects. By default 5s. */
  readonly listEvery?: Duration | undefined;
  /** New keys always sort after those before them, so only that end is listed. An object that does not is never seen. */
  readonly ascending?: boolean | undefined;
}

const OWNER = "s3Source";
const OPTIONS = "time schema timeFormat inputZone format records maxDelay maxAhead idle listEvery".split(" ");

/**
 * Reads objects in the formats of `fileSource`, each exactly once. A URL is an object, a folder or a glob. It is one
 * partition, whose objects are read in the order of their keys.
 *
 * @example
 * app.read("clicks", s3Source<Click>("s3://acme/clicks/2026-*", { time: "ts" }));
 */
export function s3Source<T = Record<string, unknown>>(
  urls: string | readonly string[],
  options: S3SourceOptions<T> = {},
): Source<T> {
  const list = [...new Set([urls].flat())];
  if (list.length === 0) throw misuse(OWNER, "name at least one s3:// URL");
  list.forEach(parseS3Url);
  checkOptionNames(OWNER, options, [...OPTIONS, ...CONNECTION_OPTIONS], ["follow", "keepOpen", "ascending"]);
  const [connection, { listEvery = "5s", ascending = false, ...fileOptions }] = splitConnection(options);
  const listEveryMs = durationMs(listEvery, `${OWNER}: listEvery`);
  if (listEveryMs < 1 || listEveryMs > 86_400_000) throw misuse(OWNER, "`listEvery` must be from 1ms to 1d");
  const isComplete = checkOptions(list, fileOptions).mode === "finite";
  const { format, records, follow: _, ...shared } = fileOptions;
  const plan = planMessages<T, Message>(OWNER, { ...shared, finite: isComplete }, {});
  const decoder = new Decoder({ projection: plan.projection, time: plan.timeStyle, format, records });
  const reading = {
    urls: list,
    connection,
    decoder,
    hasEventTime: plan.timing.eventTime,
    isComplete,
    listEveryMs,
    ascending,
  };
  return {
    settings: { connector: "s3", ...plan.settings, ...(records !== undefined && { records }) },
    finite: isComplete,
    timing: plan.timing,
    readsOnce: true,
    open(context): Promise<SourceReader<T>> {
      // Only the first reader has the state that says which objects have been read.
      const own = context.share.index === 0 ? reading : { ...reading, urls: [] };
      const connector: SourceConnector<S3Position> = {
        name: list.join(", "),
        connect: async (connecting) => (await import("./object-reader.js")).ObjectReader.open(own, context, connecting),
      };
      return plannedSource(connector, plan).open(context);
    },
  };
}
