import { type Duration, durationMs } from "../../model/duration.js";
import { checkOptionNames, misuse } from "../../model/options.js";
import type { Sink, SinkWriter } from "../../model/sink.js";
import type { FeedSink } from "../../rpc/subscribe/feed.js";
import type { FeedWriter } from "./feed-writer.js";

const OWNER = "grpcSink";

/**
 * How long `grpcSink` keeps results for subscribers that are slow or away. The oldest go once either limit is passed.
 *
 * @example
 * grpcSink({ retainBytes: 2 ** 30, retainFor: "7d" })
 */
export interface GrpcSinkOptions {
  /** Of JSON, on disk. By default 256 MiB. */
  readonly retainBytes?: number | undefined;
  /** By default there is no limit on age. */
  readonly retainFor?: Duration | undefined;
}

/**
 * Offers committed results to the job's `Subscribe` service, which `millrace tail`, `millrace/client` or any gRPC
 * client reads from a cursor. They are kept in the job's state, so no subscriber holds the job up.
 *
 * @example
 * totals.write("totals", grpcSink());
 */
export function grpcSink<T>(options: GrpcSinkOptions = {}): Sink<T> {
  checkOptionNames(OWNER, options, ["retainBytes", "retainFor"]);
  const { retainBytes = 256 << 20, retainFor } = options;
  if (typeof retainBytes !== "number" || !(retainBytes > 0)) {
    throw misuse(OWNER, `\`retainBytes\` must be a positive number, not ${JSON.stringify(retainBytes)}`);
  }
  const retainMs = retainFor === undefined ? Number.POSITIVE_INFINITY : durationMs(retainFor, "retainFor");
  let writer: FeedWriter | undefined;
  const sink: FeedSink<T> = {
    settings: { connector: "grpc" },
    feed: () => (writer?.closed ? undefined : writer),
    async open({ state, restoration }): Promise<SinkWriter<T>> {
      const { FeedWriter } = await import("./feed-writer.js");
      if (sink.feed()) throw misuse(OWNER, "one grpcSink() is written twice at once; make one for each stage and job");
      writer = new FeedWriter(state, { retainBytes, retainMs }, restoration !== undefined);
      return writer;
    },
  };
  return sink;
}
