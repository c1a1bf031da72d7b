import type { FileComparer } from "./compare-file.js";
import type { Surroundings } from "./cursor.js";
import { type InputFile, stampOf } from "./input-file.js";
import { Partition } from "./partition.js";
import { possibleOriginals, unrotated } from "./rotation-names.js";

interface Waiting {
  readonly stamp: string;
  readonly isCopy: boolean;
}

/** Gives each file that no cursor has to the partition of its path, unless it is a copy that rotation has made. */
export class Newcomers<T> {
  /** The files that were held back at the last look, by id. */
  private waiting: Map<string, Waiting> | undefined;
  /** During one look: the first text of the files compared so far. */
  private readonly starts = new Map<InputFile, Buffer | undefined>();

  constructor(
    private readonly partitions: Map<string, Partition<T>>,
    private readonly comparer: FileComparer,
    private readonly surroundings: Surroundings<T>,
  ) {}

  /** True for a file that was held back, and has not changed since. */
  isKnown(file: InputFile): boolean {
    return this.waiting?.get(file.id)?.stamp === stampOf(file);
  }

  /** Returns true if it has admitted any. */
  async admit(files: readonly InputFile[]): Promise<boolean> {
    const waiting = new Map<string, Waiting>();
    const families = new Map<string, Partition<T>[]>();
    const enrol = (partition: Partition<T>): void => {
      const base = unrotated(partition.name);
      if (!partition.finite) families.set(base, [...(families.get(base) ?? []), partition]);
    };
    if (files.length > 0) this.partitions.forEach(enrol);
    let admitted = false;
    for (const file of files) {
      const originals = possibleOriginals(file.path)
        .flatMap((base) => families.get(base) ?? [])
        .filter(({ name }) => name !== file.path);
      let partition = this.partitions.get(file.path);
      // Until a new file has text, its writer may still be at the old one.
      if (file.sizeBytes === 0 && !file.pipe && (originals.length > 0 || partition?.marks.length)) continue;
      const verdict = originals.length > 0 ? await this.judge(file, originals) : "new";
      if (verdict !== "new") {
        waiting.set(file.id, { stamp: stampOf(file), isCopy: verdict === "copy" });
        continue;
      }
      if (!partition) {
        partition = new Partition(file.path, undefined, this.surroundings);
        this.partitions.set(file.path, partition);
        enrol(partition);
      }
      partition.shown = file.shown;
      partition.append(file);
      admitted = true;
    }
    this.waiting = waiting;
    this.starts.clear();
    return admitted;
  }

  /** Rotation makes its copy before it truncates or deletes the original, and the copy takes time to fill. */
  private async judge(file: InputFile, originals: readonly Partition<T>[]): Promise<"new" | "copy" | "too soon"> {
    if (this.waiting && !this.isKnown(file)) return "too soon";
    if (this.waiting?.get(file.id)?.isCopy) return "copy";
    const start = await this.startOf(file);
    if (!start) return "too soon";
    for (const { cursors, shown } of originals) {
      for (const { mark, file: original } of [...cursors]) {
        const copied = mark.read.first
          ? ["same", "shorter"].includes(await this.comparer.compare(mark, file, true))
          : original !== undefined && beginAlike(start, await this.startOf(original));
        if (!copied) continue;
        this.surroundings.warn(`${file.shown} is a copy of ${original?.shown ?? shown}, and is not counted again`);
        return "copy";
      }
    }
    return "new";
  }

  private async startOf(file: InputFile): Promise<Buffer | undefined> {
    if (!this.starts.has(file)) this.starts.set(file, await this.comparer.startOf(file));
    return this.starts.get(file);
  }
}

/** For an original that is still unread. A shared first line says nothing, since it may be a header. */
function beginAlike(copy: Buffer, original: Buffer | undefined): boolean {
  const shared = copy.subarray(0, original?.length ?? 0);
  const hasRecord = shared.indexOf(10) < shared.lastIndexOf(10) || (shared[0] === 123 && shared.includes(10));
  return hasRecord && shared.equals(original!.subarray(0, shared.length));
}
