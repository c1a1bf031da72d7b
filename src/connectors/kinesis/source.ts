import { durationMs } from "../../model/duration.js";
import { misuse } from "../../model/options.js";
import type { KeyedSource, Source } from "../../model/source.js";
import { CONNECTION_OPTIONS, splitConnection } from "../aws/connection.js";
import { plannedSource } from "../kit/source.js";
import { planMessages } from "../kit/source-options.js";
import type { SourceConnector } from "../kit/source-types.js";
import { checkedStart } from "../kit/starting-point.js";
import type { ShardPosition } from "./shard-position.js";
import type { KinesisMessage, KinesisSourceOptions } from "./source-options.js";
import { checkStreamName, shortName, streamLabel } from "./stream-name.js";

const OWNER = "kinesisSource";
/** Shards are listed whenever one has ended, so this only keeps the stream's retention known. */
const LIST_EVERY_MS = 60_000;

/**
 * Reads a Kinesis data stream, named by its name or ARN, each record exactly once. Each shard is a partition, and is
 * begun once the shards that it was split or merged from have been read to their ends.
 *
 * @example
 * app.read("clicks", kinesisSource<Click>("clicks", { region: "eu-west-1", time: "ts", idle: "1m" }));
 */
export function kinesisSource<T = Record<string, unknown>>(
  stream: string,
  options: KinesisSourceOptions<T> & { readonly keyed: true },
): KeyedSource<T>;
export function kinesisSource<T = Record<string, unknown>>(
  stream: string,
  options?: KinesisSourceOptions<T>,
): Source<T>;
export function kinesisSource<T>(stream: string, options: KinesisSourceOptions<T> = {}): Source<T> {
  checkStreamName(OWNER, stream);
  const plan = planMessages(OWNER, options, { timestamps: true }, [
    "from",
    "pollEvery",
    "skipLost",
    ...CONNECTION_OPTIONS,
  ]);
  const [connection, { from, pollEvery = "1s", skipLost = false }] = splitConnection(options);
  const pollEveryMs = durationMs(pollEvery, `${OWNER}: pollEvery`);
  // An iterator lasts for five minutes.
  if (pollEveryMs < 200 || pollEveryMs > 240_000) throw misuse(OWNER, "`pollEvery` must be from 200ms to 4m");
  const start = checkedStart(OWNER, from);
  if (typeof start === "number" && start > Date.now()) throw misuse(OWNER, "the time in `from` must be in the past");
  if (typeof skipLost !== "boolean") throw misuse(OWNER, "`skipLost` must be true or false");
  const reading = { stream, connection, start, pollEveryMs, skipLost };
  const connector: SourceConnector<ShardPosition, KinesisMessage> = {
    name: streamLabel(stream),
    settings: { connector: "kinesis", stream: shortName(stream) },
    timestamps: true,
    listEvery: LIST_EVERY_MS,
    connect: async (context) => (await import("./stream-reader.js")).StreamReader.open(reading, context),
  };
  return plannedSource(connector, plan);
}
