import { misuse } from "../../model/options.js";
import type { KeyedSource, Source, SourceReader } from "../../model/source.js";
import { type AwsConnection, splitConnection } from "../aws/connection.js";
import { type LogStreamOptions, planStream } from "../log/source-options.js";
import { isS3Url } from "../s3/location.js";

/** Long enough for an outage of S3, and yet a job that cannot even start does not hang for ever. */
const PATIENCE_MS = 900_000;

/**
 * Reads a folder or `s3://` URL that `millrace log archive` wrote, as `logSource` would have read the log: the same keys, timestamps
 * and order. It ends where the archive does, so it can be the history of a `backfill`.
 *
 * @example
 * const clicks = app.read("clicks", archiveSource<Click>("archive/clicks"));
 */
export function archiveSource<T = Record<string, unknown>>(
  folder: string,
  options: LogStreamOptions<T> & AwsConnection & { readonly keyed: true },
): KeyedSource<T>;
export function archiveSource<T = Record<string, unknown>>(
  folder: string,
  options?: LogStreamOptions<T> & AwsConnection,
): Source<T>;
export function archiveSource<T>(folder: string, options: LogStreamOptions<T> & AwsConnection = {}): Source<T> {
  if (typeof folder !== "string" || folder === "") throw misuse("archiveSource", "name the archive's folder");
  const [connection, streamOptions] = splitConnection(options);
  const { plan, traits } = planStream("archiveSource", folder, streamOptions);
  return {
    ...traits,
    finite: true,
    usesHost: !isS3Url(folder),
    async open(context): Promise<SourceReader<T>> {
      const [{ LogReader }, { ArchiveFeed }, { openObjectStore }] = await Promise.all([
        import("../log/reader.js"),
        import("./archive-feed.js"),
        import("./open-store.js"),
      ]);
      const { warn, noteTrouble } = context;
      const store = await openObjectStore(folder, { ...connection, patienceMs: PATIENCE_MS, warn, noteTrouble });
      try {
        return new LogReader(plan, await ArchiveFeed.open(store, context), context);
      } catch (error) {
        await store.close();
        throw error;
      }
    },
  };
}
