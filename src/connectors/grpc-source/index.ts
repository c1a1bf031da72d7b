import { MillraceError } from "../../model/errors.js";
import type { Source, SourceReader } from "../../model/source.js";
import type { IngestSource } from "../../rpc/ingest/intake.js";
import type { IngestReader } from "./ingest-reader.js";
import { checkOptions, type GrpcSourceOptions } from "./options.js";

export type { GrpcSourceOptions };

/**
 * Takes the records that are sent to the job's `Ingest` service, by `millrace send`, `millrace/client` or any gRPC
 * client. A sender is answered after the commit, and a record with an id or a sequence number counts once.
 *
 * @example
 * app.read("clicks", grpcSource<Click>({ time: "ts", maxDelay: "5s" }));
 */
export function grpcSource<T = Record<string, unknown>>(options: GrpcSourceOptions<T> = {}): Source<T> {
  const checked = checkOptions(options);
  let reader: IngestReader<T> | undefined;
  const source: IngestSource<T> = {
    ...checked.traits,
    intake: () => (reader?.closed ? undefined : reader),
    async open(context): Promise<SourceReader<T>> {
      // One reader takes every request, so that one place sees every id.
      if (context.share.index > 0) return bystander();
      const { IngestReader } = await import("./ingest-reader.js");
      if (source.intake()) {
        throw new MillraceError("FIX_USAGE", "one grpcSource() is read twice at once; make one for each stage and job");
      }
      reader = new IngestReader(checked, context);
      return reader;
    },
  };
  return source;
}

/** The reader of every shard but the first. */
export function bystander(): SourceReader<never> {
  const none: readonly string[] = [];
  return { partitions: () => none, sole: false, live: true, poll: () => "empty", close: async () => {} };
}
