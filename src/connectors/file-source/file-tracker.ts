import { dirname } from "node:path";
import { MillraceError } from "../../model/errors.js";
import { FileComparer, isUntouched } from "./compare-file.js";
import type { Cursor, Surroundings } from "./cursor.js";
import { type InputFile, statInput } from "./input-file.js";
import { filesBeside } from "./list-files.js";
import { Newcomers } from "./newcomers.js";
import { type FilePosition, Partition } from "./partition.js";
import { copiesOf, isRotation } from "./rotation-names.js";

/** One look at the input. */
interface Round {
  /** True when rotated files may be part of the input. */
  readonly open: boolean;
  readonly byId: ReadonlyMap<string, InputFile>;
  readonly byPath: ReadonlyMap<string, InputFile>;
  /** The ids of the files that a cursor has. */
  readonly claimed: Set<string>;
  /** The files that no cursor had by their identity. */
  unclaimed: readonly InputFile[];
  /** The files of each folder that had to be searched. */
  readonly folders: Map<string, InputFile[]>;
}

/** A rotated file may still be written to, or be compressed, for this many rotations. */
const RECENT_FILES = 3;

/**
 * Decides which file is which, when a run begins and while it follows.
 *
 * Invariant: every file belongs to at most one cursor, and a cursor takes a file only if that holds the text it has
 * read. So text is read once, whether its file is renamed, copied and truncated, compressed, or moved with its folder.
 */
export class FileTracker<T> {
  readonly partitions = new Map<string, Partition<T>>();
  private readonly comparer: FileComparer;
  /** The cursors whose files have been looked for in vain. */
  private readonly givenUp = new WeakSet<Cursor<T>>();
  private readonly newcomers: Newcomers<T>;

  constructor(
    positions: ReadonlyMap<string, FilePosition>,
    private readonly surroundings: Surroundings<T>,
    private readonly finished: boolean,
  ) {
    this.comparer = new FileComparer(surroundings.descriptors);
    this.newcomers = new Newcomers(this.partitions, this.comparer, surroundings);
    for (const [name, position] of positions) this.partitions.set(name, new Partition(name, position, surroundings));
  }

  /** Brings the partitions up to date with a listing. Returns true if there may be more to read. */
  async update(files: readonly InputFile[], open: boolean): Promise<boolean> {
    const round: Round = {
      open,
      byId: new Map(files.map((file) => [file.id, file])),
      byPath: new Map(files.map((file) => [file.path, file])),
      claimed: new Set(),
      unclaimed: [],
      folders: new Map(),
    };
    let changed = false;
    const adrift: [Partition<T>, Cursor<T>][] = [];
    for (const partition of this.partitions.values()) {
      partition.shown = round.byPath.get(partition.name)?.shown ?? partition.shown;
      for (const cursor of partition.cursors) {
        const now = cursor.file && this.whereNow(partition, cursor, cursor.file, round);
        if (now && cursor.see(now)) changed = true;
        if (now && cursor.file) round.claimed.add(now.id);
        else adrift.push([partition, cursor]);
      }
    }

    // First by identity, so that a file which only starts alike cannot take the place of one that was renamed.
    const unplaced: typeof adrift = [];
    for (const [partition, cursor] of adrift) {
      if (await this.findById(partition, cursor, round)) changed = true;
      else unplaced.push([partition, cursor]);
    }
    round.unclaimed = files.filter((file) => !round.claimed.has(file.id));
    for (const [partition, cursor] of unplaced) if (await this.findByText(partition, cursor, round)) changed = true;
    if (!open) for (const [partition, cursor] of adrift) this.warnOfGap(partition, cursor, round);
    if (await this.newcomers.admit(round.unclaimed.filter((file) => !round.claimed.has(file.id)))) changed = true;
    for (const partition of this.partitions.values()) this.forgetOldFiles(partition, round);
    return changed;
  }

  /** Where the file that a cursor is reading is now, if it still has a name nearby. */
  private whereNow(partition: Partition<T>, cursor: Cursor<T>, file: InputFile, round: Round): InputFile | undefined {
    if (file.pipe) return file;
    const found = round.byId.get(file.id) ?? statInput(file.path, file.shown);
    if (typeof found === "object" && found.id === file.id) return found;
    const renamed = this.givenUp.has(cursor)
      ? undefined
      : this.beside(partition, round).find(({ id }) => id === file.id);
    if (renamed) return renamed;
    if (cursor.holdsFile) cursor.recheck();
    else cursor.detach();
    return undefined;
  }

  private async findById(partition: Partition<T>, cursor: Cursor<T>, round: Round): Promise<boolean> {
    const { mark } = cursor;
    if (cursor.file || mark.id === cursor.truncatedId || round.claimed.has(mark.id)) return false;
    const nearby = round.byId.has(mark.id) || this.givenUp.has(cursor) ? [] : this.beside(partition, round);
    const file = round.byId.get(mark.id) ?? nearby.find(({ id }) => id === mark.id);
    if (!file || (await this.comparer.compare(mark, file, true)) !== "same") return false;
    return this.claim(cursor, file, mark.atEnd && isUntouched(mark, file), round);
  }

  private async findByText(partition: Partition<T>, cursor: Cursor<T>, round: Round): Promise<boolean> {
    const { mark } = cursor;
    if (mark.read.sizeBytes === 0) return false;
    const firstTry = !this.givenUp.has(cursor);
    const isFree = (file: InputFile): boolean =>
      !round.claimed.has(file.id) && !file.pipe && file.id !== cursor.truncatedId;
    const atPath = round.byPath.get(partition.name);
    const mayBeCopy = copiesOf(partition.name);
    const candidates = [...round.unclaimed, ...(firstTry ? this.beside(partition, round) : [])]
      .filter((file) => mayBeCopy(file.path) && isFree(file) && file.path !== partition.name)
      .filter((file) => firstTry || !this.newcomers.isKnown(file));

    const last = cursor === partition.cursors.at(-1);
    let atPathIs = "other";
    if (last && atPath?.sizeBytes && isFree(atPath)) atPathIs = await this.comparer.compare(mark, atPath, false);
    if (atPathIs === "same") return this.claim(cursor, atPath!, false, round);

    for (const file of candidates) {
      const found = await this.comparer.compare(mark, file, true);
      // A copy that was made before a truncation lacks the lines that were written, and read, in between.
      const spent = found === "shorter" && !partition.finite && isRotation(file.path, partition.name);
      if (found === "same" || spent) return this.claim(cursor, file, spent, round);
    }
    if (atPathIs !== "other") throw this.changed(partition, cursor, "has changed");
    if (firstTry) this.giveUp(partition, cursor, atPath !== undefined && isFree(atPath), last);
    return cursor.file !== undefined;
  }

  private claim(cursor: Cursor<T>, file: InputFile, spent: boolean, round: Round): true {
    cursor.attach(file, spent);
    round.claimed.add(file.id);
    this.givenUp.delete(cursor);
    return true;
  }

  private giveUp(partition: Partition<T>, cursor: Cursor<T>, replaced: boolean, last: boolean): void {
    this.givenUp.add(cursor);
    if (!last || cursor.file || (this.finished && !replaced)) return;
    if (partition.finite) {
      throw this.changed(partition, cursor, replaced ? "has changed" : "has left the input");
    }
    if (replaced || cursor.truncatedId) {
      this.surroundings.warn(`${partition.shown} was truncated or replaced, and is read from its start`);
    } else if (!cursor.mark.atEnd) {
      this.surroundings.warn(`${partition.shown} is gone; it was read up to line ${cursor.mark.progress.line - 1}`);
    }
  }

  /** A named file that was rotated twice while nothing read it has left a file between the old and the new. */
  private warnOfGap(partition: Partition<T>, cursor: Cursor<T>, round: Round): void {
    const old = cursor.file;
    if (!old || old.path === partition.name || cursor !== partition.cursors.at(-1) || this.givenUp.has(cursor)) return;
    for (const { id, path, shown, modifiedMs } of this.beside(partition, round)) {
      if (round.claimed.has(id) || round.byId.has(id) || modifiedMs <= old.modifiedMs) continue;
      if (!isRotation(path, partition.name)) continue;
      const remedy = `name "${partition.shown}*" to read rotated files too`;
      this.surroundings.warn(`${shown} is newer than ${old.shown}, where reading stopped, but is not read; ${remedy}`);
    }
  }

  private changed(partition: Partition<T>, cursor: Cursor<T>, how: string): MillraceError {
    const what = `${partition.shown} ${how} since it was read up to line ${Math.max(1, cursor.mark.progress.line - 1)}`;
    return new MillraceError("FIX_INPUT", `${what}; put it back as it was, or start again with a new --state folder`);
  }

  private forgetOldFiles(partition: Partition<T>, round: Round): void {
    const earlier = partition.cursors.slice(0, -RECENT_FILES);
    // A file may be missed by a look that falls in the middle of a rotation, so the last few to be lost are kept.
    const lost = earlier.filter(({ file }) => !file).slice(0, -2 * RECENT_FILES);
    const old = [...lost, ...earlier.filter(({ file, spent }) => spent && !round.byId.has(file!.id) && !round.open)];
    for (const cursor of old) cursor.detach();
    if (old.length > 0) partition.cursors = partition.cursors.filter((cursor) => !old.includes(cursor));
  }

  /** Where rotation may have left a partition's file. Nowhere, if the user has stopped naming its path. */
  private beside({ name, shown }: Partition<T>, round: Round): InputFile[] {
    if (!round.byPath.has(name) && statInput(name, shown)) return [];
    if (!round.folders.has(dirname(name))) round.folders.set(dirname(name), filesBeside(name, shown));
    return round.folders.get(dirname(name))!;
  }
}
