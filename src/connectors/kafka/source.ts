import { type Duration, durationMs } from "../../model/duration.js";
import { misuse } from "../../model/options.js";
import type { KeyedSource, Source, SourceContext, SourceReader } from "../../model/source.js";
import { plannedSource } from "../kit/source.js";
import { type MessageSourceOptions, planMessages } from "../kit/source-options.js";
import type { SourceConnector } from "../kit/source-types.js";
import { checkedStart, type StartingPoint } from "../kit/starting-point.js";
import { EARLIEST, type IncomingMessage, KafkaFailure, LATEST } from "./client.js";
import { ACCESS_OPTIONS, checkedCluster, checkedTopic, checkName, type KafkaAccess } from "./cluster.js";
import { type ClientLoader, loadClient } from "./load-client.js";
import type { Position } from "./topic-reader.js";

const OWNER = "kafkaSource";
const STARTED_MS = "startedMs";
const DAY_MS = 86_400_000;

/**
 * A message as a `format` function gets it.
 *
 * @example
 * format: (bytes, { partition, offset }: KafkaMessage) => ({ id: `${partition}-${offset}`, text: bytes.toString() })
 */
export type KafkaMessage = IncomingMessage;

/**
 * How `kafkaSource` reads its topics.
 *
 * @example
 * kafkaSource<Click>("kafka:9092", "clicks", { from: "latest", group: "billing", time: "ts", idle: "1m" })
 */
export interface KafkaSourceOptions<T = unknown> extends MessageSourceOptions<T, KafkaMessage>, KafkaAccess {
  /** Where a new job starts: `"earliest"` (the default), `"latest"`, or at a message's own timestamp. */
  readonly from?: StartingPoint | undefined;
  /** A consumer group that gets a copy of the job's offsets, for lag monitors. It is neither joined nor read. */
  readonly group?: string | undefined;
  /** Goes on, with a warning, past messages that retention has deleted unread. By default that stops the job. */
  readonly skipLost?: boolean | undefined;
  /** How often to look for new partitions. By default 10s. */
  readonly listEvery?: Duration | undefined;
}

/**
 * Reads the committed messages of Kafka topics exactly once, with a watermark for each partition. The offsets are
 * stored with the job's state. While the brokers are away, the job waits.
 *
 * @example
 * const clicks = app.read("clicks", kafkaSource<Click>("kafka:9092", "clicks", { time: "ts", maxDelay: "5s" }));
 */
export function kafkaSource<T = Record<string, unknown>>(
  brokers: string | readonly string[],
  topics: string | readonly string[],
  options: KafkaSourceOptions<T> & { readonly keyed: true },
): KeyedSource<T>;
export function kafkaSource<T = Record<string, unknown>>(
  brokers: string | readonly string[],
  topics: string | readonly string[],
  options?: KafkaSourceOptions<T>,
): Source<T>;
export function kafkaSource<T>(
  brokers: string | readonly string[],
  topics: string | readonly string[],
  options: KafkaSourceOptions<T> = {},
): Source<T> {
  return sourceThrough(loadClient, brokers, topics, options);
}

export function sourceThrough<T>(
  load: ClientLoader,
  brokers: string | readonly string[],
  named: string | readonly string[],
  options: KafkaSourceOptions<T>,
): Source<T> {
  const listed = Array.isArray(named) && named.length > 0 ? named : [named];
  const topics = [...new Set(listed.map((topic) => checkedTopic(OWNER, topic)))].sort();
  const own = ["from", "group", "skipLost", "listEvery", ...ACCESS_OPTIONS];
  const messages = planMessages(OWNER, options, { timestamps: true }, own);
  const cluster = checkedCluster(OWNER, brokers, options);
  const { group, skipLost = false } = options;
  checkName(OWNER, "group", group);
  if (typeof skipLost !== "boolean") throw misuse(OWNER, "`skipLost` must be true or false");
  const listEveryMs = durationMs(options.listEvery ?? "10s", "listEvery");
  if (listEveryMs < 1 || listEveryMs > DAY_MS) throw misuse(OWNER, "`listEvery` must be from 1ms to 1d");

  const startingAt = (fromMs: number): Source<T> => {
    const connector: SourceConnector<Position, KafkaMessage> = {
      name: `Kafka's ${topics.join(", ")}`,
      settings: { connector: OWNER, topics: topics.join(",") },
      timestamps: true,
      listEvery: listEveryMs,
      isOutage: (error) => error instanceof KafkaFailure && error.kind === "passing",
      async connect(context) {
        const [client, { connectReader }] = await Promise.all([load(cluster), import("./topic-reader.js")]);
        return connectReader(client, { topics, fromMs, group, skipLost }, context);
      },
    };
    return plannedSource(connector, messages);
  };
  const fromMs = startOf(options.from);
  const source = startingAt(fromMs);
  if (fromMs !== LATEST) return source;
  return { ...source, open: (context): Promise<SourceReader<T>> => startingAt(latestFor(context)).open(context) };
}

function startOf(from: StartingPoint | undefined): number {
  const start = checkedStart(OWNER, from);
  if (start === "latest") return LATEST;
  return start === "earliest" || start <= 0 ? EARLIEST : start;
}

/** For a partition that an earlier run stored no offset of, the end as it is now would skip all that came since. */
function latestFor({ state, share }: SourceContext): number {
  if (share.index > 0) return LATEST;
  const startedMs = state.get(STARTED_MS) as number | undefined;
  if (startedMs === undefined) state.set(STARTED_MS, Date.now());
  return startedMs ?? LATEST;
}
