import { statSync } from "node:fs";
import type { RowFormat } from "../../formats/output/row-format.js";
import { invariant, MillraceError } from "../../model/errors.js";
import type { SealedBatch, SinkContext, SinkWriter } from "../../model/sink.js";
import { type Destination, outputFailure } from "./destination.js";
import { LineEncoder } from "./line-encoder.js";
import { OutputFile } from "./output-file.js";
import { advance, emptyPosition, type FilePosition } from "./position.js";
import { isStream, openStream } from "./stream-destination.js";

/** Makes the format, given the columns of the header that earlier runs committed. */
export type FormatFactory<T> = (storedColumns: readonly string[] | undefined) => RowFormat<T>;

export function nameOf(path: string): string {
  return path === "-" ? "stdout" : path;
}

export async function openFileWriter<T>(
  path: string,
  makeFormat: FormatFactory<T>,
  { newJob, stored, restoration, losesBatches }: SinkContext,
): Promise<SinkWriter<T>> {
  const name = nameOf(path);
  let destination: Destination | undefined;
  try {
    const inFile = !isStream(path);
    if (stored !== undefined) {
      const [written, committed] = [stored.written, stored.committed] as [FilePosition, FilePosition];
      const next = losesBatches ? written : committed;
      const format = makeFormat(next.columns ?? undefined);
      if (written.inFile !== inFile && committed.offset > 0) throw otherKindOfOutput(name, written);
      const header = Buffer.from(format.preamble);
      if (restoration?.outputs === "new" && inFile && written.offset > 0 && sizeOf(path) <= header.length) {
        destination = await OutputFile.begin(path);
        await destination.append(header);
        const start = { offset: written.offset, headCrc: written.headCrc, headerBytes: header.length };
        return new FileWriter(name, format, destination, { ...next, start }, written.offset);
      }
      const file = inFile
        ? await OutputFile.resume(path, { written, committed, restoration, losesBatches })
        : undefined;
      destination = file ?? (await openStream(path));
      const kept = losesBatches ? await file?.keepWholeLines(committed.columns !== null) : undefined;
      if (!kept?.length) return new FileWriter(name, format, destination, { ...next, inFile }, written.offset);
      // A header that the first row decides is among the lines that were kept.
      const position = advance(written, kept, committed.columns ?? undefined);
      return new FileWriter(name, makeFormat(committed.columns ?? undefined), destination, position, position.offset);
    }
    // The preamble is written ahead of any commit, so a run that was killed just then may have left it behind.
    const format = makeFormat(undefined);
    const preamble = Buffer.from(format.preamble);
    destination = await (inFile ? startFile(path, newJob, preamble.length) : openStream(path));
    if (preamble.length > 0) await destination.append(preamble);
    const position = advance(emptyPosition(inFile), preamble, format.columns);
    return new FileWriter(name, format, destination, position, position.offset);
  } catch (error) {
    await destination?.close();
    throw outputFailure(name, error);
  }
}

function startFile(path: string, newJob: boolean, preambleBytes: number): Promise<OutputFile> {
  if (newJob) return OutputFile.replace(path);
  if (sizeOf(path) > preambleBytes) {
    const problem = `${path} exists, and a resumed job overwrites no file that it did not write`;
    throw new MillraceError("FIX_OUTPUT", `${problem}. Move the file away, or name another`);
  }
  return OutputFile.begin(path);
}

function sizeOf(path: string): number {
  return statSync(path, { throwIfNoEntry: false })?.size ?? 0;
}

function otherKindOfOutput(name: string, written: FilePosition): MillraceError {
  const problem = `this job has been writing to ${written.inFile ? "a file" : "stdout or a pipe"}`;
  const wayOut = "Keep to the same output, or start over with a new state folder";
  return new MillraceError("FIX_OUTPUT", `${problem}, so ${name} would get only part of its results. ${wayOut}`);
}

class FileWriter<T> implements SinkWriter<T> {
  position: FilePosition;
  readonly #name: string;
  readonly #format: RowFormat<T>;
  readonly #destination: Destination;
  readonly #open: LineEncoder<T>;
  /** writtenBytes <= position.offset */
  #writtenBytes: number;

  constructor(
    name: string,
    format: RowFormat<T>,
    destination: Destination,
    position: FilePosition,
    writtenBytes: number,
  ) {
    this.position = position;
    this.#name = name;
    this.#format = format;
    this.#open = new LineEncoder(name, format);
    this.#destination = destination;
    this.#writtenBytes = writtenBytes;
  }

  get openBytes(): number {
    return this.#open.sizeBytes;
  }

  add(value: T): void {
    this.#open.add(value);
  }

  addEncoded(lines: Uint8Array): void {
    this.#open.addEncoded(lines);
  }

  seal(): Uint8Array | undefined {
    if (this.#open.sizeBytes === 0) return undefined;
    const payload = this.#open.take();
    this.position = advance(this.position, payload, this.#format.columns);
    return payload;
  }

  async write(batches: readonly SealedBatch[]): Promise<void> {
    if (batches.length === 0) return;
    let end = this.#writtenBytes;
    for (const { payload, position } of batches) {
      end += payload.length;
      invariant((position as FilePosition).offset === end, "a sink's batches come in order, each once");
    }
    const lines = batches.length === 1 ? batches[0]!.payload : Buffer.concat(batches.map(({ payload }) => payload));
    try {
      await this.#destination.append(lines);
    } catch (error) {
      throw outputFailure(this.#name, error);
    }
    this.#writtenBytes = end;
  }

  close(): Promise<void> {
    return this.#destination.close();
  }
}
