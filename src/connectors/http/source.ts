import { checkOptionNames, misuse } from "../../model/options.js";
import type { Source, SourceReader } from "../../model/source.js";
import { parseAddress } from "../../rpc/address.js";
import type { ListeningSource, Security } from "../../rpc/security.js";
import { bystander } from "../grpc-source/index.js";
import { checkIngestOptions, type GrpcSourceOptions } from "../grpc-source/options.js";

/**
 * Where `httpSource` listens, and how it takes its records. Without `time`, they are stamped as they arrive.
 *
 * @example
 * httpSource<Usage>({ listen: "0.0.0.0:8080", time: "at", idle: "1m", idHorizon: "30d", schema: Usage })
 */
export interface HttpSourceOptions<T = unknown>
  extends Omit<GrpcSourceOptions<T>, "timestamps" | "watermarks" | "producers"> {
  /** HOST:PORT. Any address but loopback needs the job's token, mutual TLS or `insecure`. */
  readonly listen: string;
  /** Called with the HOST:PORT, in the process that takes the requests, each time that it starts to. */
  readonly onListening?: ((address: string) => void) | undefined;
}

const OPTION_NAMES =
  "listen onListening time timeFormat inputZone maxDelay maxAhead idle idHorizon idFilterBytes schema".split(" ");

/**
 * Takes the JSON or NDJSON that is sent to it by `POST`, under the same token and TLS as the job's gRPC. A request is
 * answered after the commit, and one with an `Idempotency-Key` counts once however often it is sent.
 *
 * @example
 * app.read("clicks", httpSource<Click>({ listen: "127.0.0.1:8080", time: "ts" }));
 */
export function httpSource<T = Record<string, unknown>>(options: HttpSourceOptions<T>): Source<T> {
  if (typeof options?.listen !== "string") throw misuse("httpSource", 'it needs `listen`, such as "127.0.0.1:8080"');
  checkOptionNames("httpSource", options, OPTION_NAMES);
  parseAddress(options.listen);
  const checked = checkIngestOptions("httpSource", options);
  const securedBy = (security: Security): ListeningSource<T> => ({
    ...checked.traits,
    securedBy,
    async open(context): Promise<SourceReader<T>> {
      // One reader takes every request, so that one place sees every key.
      if (context.share.index > 0) return bystander();
      const { HttpReader } = await import("./source-reader.js");
      const reader = new HttpReader(checked, context);
      const address = await reader.listen(options.listen, security);
      try {
        options.onListening?.(address);
      } catch (error) {
        await reader.close();
        throw error;
      }
      return reader;
    },
  });
  return securedBy({});
}
