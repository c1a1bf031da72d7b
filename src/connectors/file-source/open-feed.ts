import { createReadStream } from "node:fs";
import { Readable } from "node:stream";
import { MillraceError } from "../../model/errors.js";
import type { Feed } from "./feed.js";
import { type FileHandle, type InputFile, STDIN } from "./input-file.js";
import { PlainFeed } from "./plain-feed.js";
import { type PrefetchBudget, StreamFeed, type TextStream } from "./stream-feed.js";

export interface FeedOptions {
  readonly prefetch: PrefetchBudget;
  readonly scratch?: Buffer | undefined;
  /** True when a file may still be being written, so that one cut short is not an error. */
  readonly growing: boolean;
}

type Ending = "dry" | "end" | "gone";
/** Returns true if the chunks were a whole gzip stream, to which nothing can be added. */
type Chunks = AsyncGenerator<Buffer, boolean>;

/** Chooses by the first bytes, not by the name. */
export function openFeed(handle: FileHandle, options: FeedOptions): Feed {
  const { file } = handle;
  if (file.pipe) return new StreamFeed(pipeText(file), options.prefetch);
  const start = handle.read(0, 2);
  if (!start || isPlain(start)) return new PlainFeed(handle, options.scratch);
  return new StreamFeed(fileText(handle, options), options.prefetch);
}

function pipeText(file: InputFile): TextStream {
  const stream = file === STDIN ? process.stdin : createReadStream(file.path);
  async function* chunks(): AsyncGenerator<Buffer, Ending> {
    yield* asUtf8(stream[Symbol.asyncIterator](), 64 * 1024, file.shown);
    return "end";
  }
  return { shown: file.shown, waiting: "dry", chunks: chunks(), storedBytes: () => 0, close: () => stream.destroy() };
}

function fileText(handle: FileHandle, { prefetch, growing }: FeedOptions): TextStream {
  const chunkBytes = Math.max(16 * 1024, Math.min(prefetch.shareBytes >> 2, 1024 * 1024));
  let offset = 0;
  let gone = false;

  async function* stored(): AsyncGenerator<Buffer> {
    for (;;) {
      const bytes = gone ? undefined : handle.read(offset, Math.max(4096, chunkBytes >> 2));
      gone = bytes === undefined;
      if (!bytes?.length) return;
      offset += bytes.length;
      yield bytes;
    }
  }

  async function* text(): AsyncGenerator<Buffer, Ending> {
    try {
      const whole = yield* asUtf8(stored(), chunkBytes, handle.file.shown);
      return gone ? "gone" : whole ? "end" : "dry";
    } catch (error) {
      if (gone) return "gone";
      const cause = (error as Error).cause as NodeJS.ErrnoException | undefined;
      if (growing && cause?.code === "Z_BUF_ERROR") return "dry";
      throw error;
    }
  }

  const chunks = text();
  const close = (): void => {
    gone = true;
    handle.close();
    void chunks.return("gone").catch(() => {});
  };
  return { shown: handle.file.shown, waiting: "loading", chunks, storedBytes: () => offset, close };
}

/** Unpacks gzip, and recodes UTF-16. */
export async function* asUtf8(stored: AsyncIterator<Buffer>, chunkBytes: number, shown: string): Chunks {
  const outer = await withStart(stored);
  const compressed = isGzip(outer.start);
  const { start, all } = compressed ? await withStart(gunzip(outer.all, chunkBytes, shown)) : outer;
  const encoding = utf16Of(start);
  const decoder = encoding && new TextDecoder(encoding);
  for await (const chunk of all) yield decoder ? Buffer.from(decoder.decode(chunk, { stream: true })) : chunk;
  return compressed;
}

async function* gunzip(compressed: AsyncIterable<Buffer>, chunkSize: number, shown: string): AsyncGenerator<Buffer> {
  const { createGunzip } = await import("node:zlib");
  const source = Readable.from(compressed, { highWaterMark: 1 });
  const inflater = createGunzip({ chunkSize });
  source.on("error", (error) => inflater.destroy(error)).pipe(inflater);
  try {
    yield* inflater;
  } catch (cause) {
    if (!(cause as NodeJS.ErrnoException).code?.startsWith("Z_")) throw cause;
    const problem = `${shown}: the gzip data is damaged or cut short (${(cause as Error).message}); get a whole copy`;
    throw new MillraceError("FIX_INPUT", problem, { cause });
  } finally {
    source.destroy();
  }
}

/** The first two bytes, if there are as many, and then all the chunks from the beginning. */
async function withStart(chunks: AsyncIterator<Buffer>): Promise<{ start: Buffer; all: AsyncGenerator<Buffer> }> {
  let start = Buffer.alloc(0);
  while (start.length < 2) {
    const next = await chunks.next();
    if (next.done) break;
    start = Buffer.concat([start, next.value]);
  }
  async function* all(): AsyncGenerator<Buffer> {
    yield start;
    yield* { [Symbol.asyncIterator]: () => chunks };
  }
  return { start, all: all() };
}

/** Whether input that starts so is its own text, and can be read from any offset. */
export function isPlain(start: Buffer): boolean {
  return !isGzip(start) && !utf16Of(start);
}

function isGzip(start: Buffer): boolean {
  return start[0] === 0x1f && start[1] === 0x8b;
}

function utf16Of(start: Buffer): "utf-16le" | "utf-16be" | undefined {
  if (start[0] === 0xff && start[1] === 0xfe) return "utf-16le";
  return start[0] === 0xfe && start[1] === 0xff ? "utf-16be" : undefined;
}
