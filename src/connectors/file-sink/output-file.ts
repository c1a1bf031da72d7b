import { constants, existsSync, fstatSync } from "node:fs";
import { type FileHandle, open } from "node:fs/promises";
import { dirname } from "node:path";
import { NEWLINE } from "../../formats/output/row-format.js";
import { MillraceError } from "../../model/errors.js";
import type { Restoration } from "../../model/restoration.js";
import { makeFolder, syncFolder } from "../../state/level/durable-files.js";
import { aheadOfBackup, behindBackup, type Destination, notAsLeft } from "./destination.js";
import { type FilePosition, matches, placeOf, readRange, WHOLE_OUTPUT } from "./position.js";

const QUOTE = 0x22;

/** The files that sinks of this process have open, by device and inode, so that no alias hides a clash. */
const openFiles = new Set<string>();

export interface Resumption {
  readonly written: FilePosition;
  readonly committed: FilePosition;
  readonly restoration: Restoration | undefined;
  /** The batches after `written` will not come again. */
  readonly losesBatches: boolean | undefined;
}

/**
 * A regular file that gets each line once. Lines that a crash left in it are appended again by the engine: they
 * are compared with what is there, and only the rest is written, which also completes a torn line.
 */
export class OutputFile implements Destination {
  readonly #path: string;
  readonly #file: FileHandle;
  readonly #identity: string;
  /** Where the next lines belong. offset <= sizeBytes, and what lies between has yet to be compared. */
  #offset = 0;
  #sizeBytes: number;
  #closed = false;

  /** Starts the file afresh, as `>` does. */
  static replace(path: string): Promise<OutputFile> {
    return OutputFile.#open(path, (output) => output.#cutTo(0));
  }

  /** Starts a file that is missing, or in which a killed run has left at most the preamble. */
  static begin(path: string): Promise<OutputFile> {
    return OutputFile.#open(path, async () => {});
  }

  /** Goes on from `written` in a file that holds that much, and no more than is `committed`. */
  static async resume(path: string, resumption: Resumption): Promise<OutputFile> {
    const { written, committed, restoration } = resumption;
    const writtenBytes = placeOf(written.offset, committed.start ?? WHOLE_OUTPUT);
    if (writtenBytes > 0 && !existsSync(path))
      throw (restoration ? behindBackup : notAsLeft)(path, `it is missing, with ${writtenBytes} bytes of results`);
    return OutputFile.#open(path, (output) => output.#seek(resumption));
  }

  static async #open(path: string, prepare: (output: OutputFile) => Promise<void>): Promise<OutputFile> {
    await makeFolder(dirname(path));
    const file = await open(path, constants.O_RDWR | constants.O_CREAT);
    let output: OutputFile | undefined;
    try {
      output = new OutputFile(path, file);
      await prepare(output);
      if (output.#offset === 0) await syncFolder(dirname(path));
      return output;
    } catch (error) {
      await (output ?? file).close();
      throw error;
    }
  }

  private constructor(path: string, file: FileHandle) {
    const { dev, ino, size } = fstatSync(file.fd, { bigint: true });
    this.#path = path;
    this.#file = file;
    this.#identity = `${dev}:${ino}`;
    this.#sizeBytes = Number(size);
    if (openFiles.has(this.#identity)) {
      throw new MillraceError("FIX_USAGE", `two outputs are written to ${path}; give each a file of its own`);
    }
    openFiles.add(this.#identity);
  }

  async append(lines: Uint8Array): Promise<void> {
    const { size, nlink } = fstatSync(this.#file.fd);
    if (nlink === 0) throw notAsLeft(this.#path, "it was deleted or replaced while the job ran");
    if (size !== this.#sizeBytes) throw notAsLeft(this.#path, "something else changed it while the job ran");
    const start = this.#offset;
    const end = start + lines.length;
    let done = start < size ? await this.#alreadyThere(lines) : 0;
    try {
      while (done < lines.length) {
        done += (await this.#file.write(lines, done, lines.length - done, start + done)).bytesWritten;
      }
      await this.#file.datasync();
    } catch (error) {
      // Leave no torn line. Should this fail too, the next run completes the line.
      if (end >= size) await this.#file.truncate(start).catch(() => {});
      throw error;
    }
    this.#offset = end;
    this.#sizeBytes = Math.max(size, end);
  }

  /** Goes on after the whole lines that a crash has left, and returns them. Their batches are gone, so none is compared. */
  async keepWholeLines(isCsv: boolean): Promise<Uint8Array> {
    const found = await readRange(this.#file, this.#offset, this.#sizeBytes);
    const kept = found.subarray(0, wholeLinesIn(found, isCsv));
    this.#offset += kept.length;
    await this.#cutTo(this.#offset);
    await this.#file.datasync();
    return kept;
  }

  async close(): Promise<void> {
    if (this.#closed) return;
    this.#closed = true;
    openFiles.delete(this.#identity);
    await this.#file.close();
  }

  async #cutTo(sizeBytes: number): Promise<void> {
    if (this.#sizeBytes === sizeBytes) return;
    await this.#file.truncate(sizeBytes);
    await this.#file.datasync();
    this.#sizeBytes = sizeBytes;
  }

  async #seek({ written, committed, restoration, losesBatches }: Resumption): Promise<void> {
    const { start = WHOLE_OUTPUT } = committed;
    const [writtenBytes, committedBytes] = [placeOf(written.offset, start), placeOf(committed.offset, start)];
    const refusal = (finding: string): Error => (restoration ? behindBackup : notAsLeft)(this.#path, finding);
    const has = `it has ${this.#sizeBytes} bytes`;
    const isAhead = this.#sizeBytes > committedBytes;
    if (this.#sizeBytes < writtenBytes) throw refusal(`${has}, but the job wrote ${writtenBytes}`);
    if (isAhead && !restoration) throw refusal(`${has}, but the job made only ${committedBytes}`);
    const known = isAhead && !losesBatches ? committed : written;
    if (!(await matches(this.#file, known, start))) throw refusal("its content differs");
    if (isAhead) {
      if (restoration?.outputs !== "rewind") throw aheadOfBackup(this.#path, this.#sizeBytes, committedBytes);
      await this.#cutTo(committedBytes);
    }
    this.#offset = writtenBytes;
  }

  /** How many of these bytes the file has. Zeros stand for bytes that a power cut kept from the disk. */
  async #alreadyThere(lines: Uint8Array): Promise<number> {
    const found = await readRange(this.#file, this.#offset, Math.min(this.#sizeBytes, this.#offset + lines.length));
    if (found.equals(lines.subarray(0, found.length))) return found.length;
    if (found.every((byte, index) => byte === 0 || byte === lines[index])) return 0;
    throw notAsLeft(this.#path, "its last lines differ");
  }
}

/** Their length in bytes. A CSV cell may hold a newline, and zeros stand for what a power cut kept from the disk. */
function wholeLinesIn(bytes: Uint8Array, isCsv: boolean): number {
  let end = 0;
  let isQuoted = false;
  for (let index = 0; index < bytes.length && bytes[index] !== 0; index++) {
    if (isCsv && bytes[index] === QUOTE) isQuoted = !isQuoted;
    else if (bytes[index] === NEWLINE && !isQuoted) end = index + 1;
  }
  return end;
}
