import type { Decoded } from "../../formats/input/decoder.js";
import type { RecordWatcher } from "../../formats/input/slice.js";
import { MillraceError } from "../../model/errors.js";
import type { SourceStatus } from "../../model/source.js";
import { Cursor, type Mark, type Surroundings } from "./cursor.js";
import type { InputFile } from "./input-file.js";

/** A partition's stored position. */
export interface FilePosition {
  /** Oldest first. Files that were rotated away stay for as long as they could be mistaken for new input. */
  readonly marks: readonly Mark[];
  /** True if it was read as input that does not change. */
  readonly finite: boolean;
  /** How the files were dealt among readers, where there were several. */
  readonly deal?: string;
}

/** The files that have stood at one path, one after another. It is named by that path. */
export class Partition<T> {
  /** Oldest first. */
  cursors: Cursor<T>[];
  /** False if this run or an earlier one has read it as input that may grow and be rotated. */
  readonly finite: boolean;
  /** As the user wrote it, once it has been listed. */
  shown: string;

  constructor(
    readonly name: string,
    stored: FilePosition | undefined,
    private readonly surroundings: Surroundings<T>,
  ) {
    this.cursors = stored?.marks.map((mark) => new Cursor(mark, surroundings)) ?? [];
    this.finite = surroundings.mode === "finite" && stored?.finite !== false;
    this.shown = name;
  }

  get marks(): Mark[] {
    return this.cursors.map((cursor) => cursor.mark).filter((mark) => mark.read.sizeBytes > 0);
  }

  /** Goes on with a new file once the earlier ones have been read to their ends. */
  append(file: InputFile): void {
    this.cursors = this.cursors.filter((cursor) => cursor.file || cursor.mark.read.sizeBytes > 0);
    for (const cursor of this.cursors) cursor.recheck();
    this.cursors.push(Cursor.atStartOf(file, this.surroundings));
  }

  poll(watcher?: RecordWatcher): Decoded<T> | SourceStatus {
    const { mode } = this.surroundings;
    let before: Cursor<T> | undefined;
    for (const cursor of this.cursors) {
      const last = cursor === this.cursors.at(-1);
      const file = cursor.file;
      if (before) cursor.inherit(before.mark.progress);
      const next = cursor.poll(mode === "finite" || !last, watcher);
      if (typeof next === "object" || next === "loading") return next;
      if (next === "gone" && file && mode !== "follow") {
        throw new MillraceError(
          "FIX_INPUT",
          `${file.shown} was moved, replaced or truncated while it was being read; run again, or use --follow`,
        );
      }
      if (file?.pipe) return next === "end" ? "ended" : "empty";
      before = cursor;
    }
    return mode === "follow" ? "empty" : "ended";
  }
}
