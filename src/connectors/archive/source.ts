import type { KeyedSource, Source, SourceReader } from "../../model/source.js";
import { misuse } from "../log/place.js";
import { type LogStreamOptions, planStream } from "../log/source-options.js";

/**
 * Reads a folder that `millrace log archive` wrote, as `logSource` would have read the log: the same keys, timestamps
 * and order. It ends where the archive does, so it can be the history of a `backfill`.
 *
 * @example
 * const clicks = app.read("clicks", archiveSource<Click>("archive/clicks"));
 */
export function archiveSource<T = Record<string, unknown>>(
  folder: string,
  options: LogStreamOptions<T> & { readonly keyed: true },
): KeyedSource<T>;
export function archiveSource<T = Record<string, unknown>>(folder: string, options?: LogStreamOptions<T>): Source<T>;
export function archiveSource<T>(folder: string, options: LogStreamOptions<T> = {}): Source<T> {
  if (typeof folder !== "string" || folder === "") throw misuse("archiveSource", "name the archive's folder");
  const { plan, traits } = planStream("archiveSource", folder, options);
  return {
    ...traits,
    finite: true,
    async open(context): Promise<SourceReader<T>> {
      const [{ LogReader }, { ArchiveFeed }, { folderStore }] = await Promise.all([
        import("../log/reader.js"),
        import("./archive-feed.js"),
        import("./object-store.js"),
      ]);
      return new LogReader(plan, await ArchiveFeed.open(folderStore(folder), context), context);
    },
  };
}
