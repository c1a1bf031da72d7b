import { checkOptionNames, misuse } from "../../model/options.js";
import type { Sink, SinkWriter } from "../../model/sink.js";
import type { Security } from "../../rpc/security.js";
import { checkedPlace, type LogServerAddress } from "./place.js";
import { RecordEncoder } from "./record-encoder.js";

/**
 * How `logSink` appends to its log.
 *
 * @example
 * logSink("logs.internal:7500", "usage", { producer: "eu", security: { token } })
 */
export interface LogSinkOptions {
  /** The name by which the log knows this job, and no other. By default `PIPELINE/STAGE`. */
  readonly producer?: string | undefined;
  /**
   * Declares the producer, so that the log ends when this input and its other declared ones have. By default it does
   * so only in a log that nothing has written to, and that has no declared producers.
   */
  readonly endsLog?: boolean | undefined;
  readonly security?: Security | undefined;
}

/**
 * Appends each value to a retained log exactly once, as JSON, with its key and timestamp. The stream's watermark and
 * its end follow the records, so a `logSource` in another job goes on as if the two were one.
 *
 * @example
 * minutes.write("minutes", logSink("127.0.0.1:7500", "minutes"));
 */
export function logSink<T>(address: LogServerAddress, log: string, options: LogSinkOptions = {}): Sink<T> {
  checkOptionNames("logSink", options, ["producer", "security"], ["endsLog"]);
  const { producer, endsLog, security } = options;
  const place = checkedPlace("logSink", { address, log, security });
  if (producer !== undefined && (typeof producer !== "string" || producer === "" || producer.startsWith("~"))) {
    throw misuse("logSink", '`producer` must be a name, and not one that starts with "~", which the log may forget');
  }
  return {
    settings: { connector: "logSink" },
    carriesTime: true,
    encoder: () => new RecordEncoder(),
    async open(context): Promise<SinkWriter<T>> {
      const { LogWriter } = await import("./writer.js");
      return new LogWriter({ place, producer, endsLog }, context);
    },
  };
}
