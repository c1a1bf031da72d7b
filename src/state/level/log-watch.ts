import { statSync } from "node:fs";
import { join } from "node:path";
import { logNumbers, numberedFile } from "./live-files.js";

/**
 * Notices when LevelDB moves on to a new write-ahead log. It syncs that file but not the folder, so a power cut
 * could take the file away with the commits in it.
 */
export class LogWatch {
  readonly #folder: string;
  #path = "";
  #sizeBytes = 0;

  constructor(folder: string) {
    this.#folder = folder;
    this.#findNewest();
  }

  /** Call once after each commit. If the known log did not grow, the commit went to another. */
  movedOn(): boolean {
    const sizeBytes = statSync(this.#path, { throwIfNoEntry: false })?.size ?? 0;
    const grew = sizeBytes > this.#sizeBytes;
    if (grew) this.#sizeBytes = sizeBytes;
    else this.#findNewest();
    return !grew;
  }

  #findNewest(): void {
    this.#path = join(this.#folder, numberedFile(logNumbers(this.#folder).at(-1) ?? 0, "log"));
    this.#sizeBytes = statSync(this.#path).size;
  }
}
