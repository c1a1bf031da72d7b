import { createRequire } from "node:module";
import { MillraceError } from "../../model/errors.js";
import type { SourceContext } from "../../model/source.js";
import type { Listing } from "./list-files.js";
import type { FilePosition } from "./partition.js";

/**
 * Deals files among readers, who cannot see each other's positions. A fixed set of files is dealt in turn by path.
 * Where files may come and be renamed (a folder or glob that is followed or kept open), only one reader can know
 * what has been read, so the first takes them all. Positions name their deal, and a run with another is refused.
 * The deal does not depend on the number of readers, so it holds when the job is resharded.
 */
export class Deal {
  /** Undefined for a single reader. */
  readonly name: string | undefined;
  /** Undefined when the first reader takes all. */
  private readonly taken: ReadonlyMap<string, boolean> | undefined;

  constructor(
    private readonly listing: Listing,
    paths: readonly string[],
    finite: boolean,
    private readonly share: SourceContext["share"],
  ) {
    if (listing.open && !finite) return;
    // Stdin is the first reader's.
    const sorted = [...paths].sort().sort((a, b) => Number(b === "-") - Number(a === "-"));
    this.taken = new Map(sorted.map((path, nth) => [path, share.takes(path, nth)]));
    if (share.count === 1) return;
    const { createHash } = createRequire(import.meta.url)("node:crypto") as typeof import("node:crypto");
    this.name = createHash("sha256").update(sorted.join("\0")).digest("base64").slice(0, 12);
  }

  owns(path: string): boolean {
    return this.taken?.get(path) ?? this.share.index === 0;
  }

  check(positions: ReadonlyMap<string, FilePosition>): void {
    // What a single reader read before a split has no deal. It is enough that nobody else is given that file.
    const isInherited = (path: string, { deal, finite }: FilePosition): boolean =>
      deal === undefined && this.taken?.get(path) === true && (finite || !this.listing.open);
    const fits = ([path, position]: [string, FilePosition]): boolean =>
      position.deal === this.name || isInherited(path, position);
    if (this.share.count === 1 || [...positions].every(fits)) return;
    throw new MillraceError(
      "USE_OTHER_STATE",
      "with several workers, the state is tied to the files that it began with, and these differ; give the same " +
        "files, or start a new --state folder on a folder of files with --keep-open or --follow",
    );
  }
}
