import { createRequire } from "node:module";
import { MillraceError } from "../../model/errors.js";
import type { SourceContext } from "../../model/source.js";
import type { Listing } from "./list-files.js";
import type { FilePosition } from "./partition.js";

/**
 * Deals files among readers, who cannot see each other's positions. A fixed set of files is dealt in turn by path.
 * Where files may come and be renamed (a folder or glob that is followed or kept open), only one reader can know
 * what has been read, so the first takes them all. Positions name their deal, and a run with another is refused.
 */
export class Deal {
  /** Undefined for a single reader. */
  readonly name: string | undefined;
  /** Undefined when the first reader takes all. */
  private readonly owners: ReadonlyMap<string, number> | undefined;

  constructor(
    listing: Listing,
    paths: readonly string[],
    finite: boolean,
    private readonly share: SourceContext["share"],
  ) {
    if (share.count === 1 || (listing.open && !finite)) return;
    const sorted = [...paths].sort();
    const { createHash } = createRequire(import.meta.url)("node:crypto") as typeof import("node:crypto");
    this.owners = new Map(sorted.map((path, index) => [path, path === "-" ? 0 : index % share.count]));
    this.name = createHash("sha256")
      .update([share.count, ...sorted].join("\0"))
      .digest("base64")
      .slice(0, 12);
  }

  owns(path: string): boolean {
    return (this.owners?.get(path) ?? 0) === this.share.index;
  }

  check(positions: ReadonlyMap<string, FilePosition>): void {
    if ([...positions.values()].every((position) => position.deal === this.name)) return;
    throw new MillraceError(
      "USE_OTHER_STATE",
      "with several workers, the state is tied to the files that it began with, and these differ; give the same " +
        "files, or start a new --state folder on a folder of files with --keep-open or --follow",
    );
  }
}
