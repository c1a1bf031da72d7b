import { MillraceError } from "../../model/errors.js";
import { copyValue } from "../../state/codec/plain-data.js";
import type { Outages } from "./outages.js";
import type { Records } from "./source-batch.js";
import type { SourceChunk, SourceConnection } from "./source-types.js";

/** For all of a reader's partitions. Each may hold one chunk more, so that none starves. */
const PREFETCH_BYTES = 32 << 20;
/** For one partition. More would only outlive the young generation of the heap. */
const PREFETCH_RECORDS = 32_768;
const CHUNK_OVERHEAD_BYTES = 1024;
const MESSAGE_OVERHEAD_BYTES = 200;

/** A chunk of one of our own connectors, which may decode its records itself. */
export interface OwnChunk<Position = unknown> extends SourceChunk<Position> {
  readonly decoded?: Records<unknown>;
  /** Called within the poll that hands the chunk to the engine: the time to set a shard's state. */
  readonly taken?: () => void;
}

export interface Fetched {
  readonly chunk: OwnChunk;
  /** A copy, since a connector may go on to change its own. Undefined for none so far. */
  readonly position: unknown;
  readonly records: number;
  readonly sizeBytes: number;
}

/** What the partitions of one reader share. */
export interface Supply {
  readonly name: string;
  readonly connection: SourceConnection;
  readonly outages: Outages;
  readonly signal: AbortSignal;
  /** The memory that their queues take. */
  heldBytes: number;
  wake(): void;
  fail(error: unknown): void;
}

/** Reads one partition ahead of the engine, as far as memory allows, and through outages. */
export class Prefetch {
  /** What holds once the queue has been taken. An outage is `"behind"`, or the partition could pass for idle. */
  state: "behind" | "caught up" | "ended" = "behind";
  /** Never rejects. */
  readonly done: Promise<void>;
  readonly #supply: Supply;
  readonly #queue: Fetched[] = [];
  #queuedRecords = 0;
  #position: unknown;
  #resume: (() => void) | undefined;

  constructor(supply: Supply, partition: string, position: unknown) {
    this.#supply = supply;
    this.#position = position;
    this.done = this.#run(partition).catch((error) => supply.fail(error));
  }

  /** All that the system has for now has been taken. */
  get isDrained(): boolean {
    return this.#queue.length === 0 && this.state !== "behind";
  }

  take(): Fetched | undefined {
    const fetched = this.#queue.shift();
    if (!fetched) return undefined;
    this.#queuedRecords -= fetched.records;
    this.#supply.heldBytes -= memoryOf(fetched);
    if (this.#hasRoom) this.resume();
    return fetched;
  }

  /** Also for when the signal has been aborted. */
  resume(): void {
    this.#resume?.();
    this.#resume = undefined;
  }

  get #hasRoom(): boolean {
    if (this.#queue.length === 0) return true;
    return this.#queuedRecords < PREFETCH_RECORDS && this.#supply.heldBytes < PREFETCH_BYTES;
  }

  async #run(partition: string): Promise<void> {
    const { connection, outages, signal, wake } = this.#supply;
    while (this.state !== "ended") {
      try {
        const start = copyValue(this.#position);
        for await (const chunk of connection.read(partition, start, signal)) {
          if (signal.aborted) return;
          if (this.#add(chunk) || chunk.caughtUp) outages.succeeded(this);
          if (!this.#hasRoom) await new Promise<void>((resolve) => (this.#resume = resolve));
          if (signal.aborted) return;
        }
        // A read that returns because the job is stopping has not come to the partition's end.
        if (signal.aborted) return;
        outages.succeeded(this);
        this.state = "ended";
        wake();
      } catch (error) {
        this.state = "behind";
        wake();
        await outages.failed(this, error);
      }
    }
  }

  /** True if it has records. A mere position does not show that the system has answered. */
  #add(chunk: OwnChunk): boolean {
    const supply = this.#supply;
    const { messages, values, decoded } = chunk;
    const records =
      (messages ?? values)?.length ?? (decoded ? decoded.values.length + (decoded.rejects?.length ?? 0) : 0);
    const state = chunk.caughtUp ? "caught up" : "behind";
    if (state !== this.state) supply.wake();
    this.state = state;
    if (chunk.position === undefined) {
      if (records === 0) return false;
      throw new MillraceError("FIX_HANDLER", `${supply.name} gave records with no \`position\` to resume from`);
    }
    this.#position = copyValue(chunk.position);
    const fetched = {
      chunk,
      position: this.#position,
      records,
      sizeBytes: decoded?.sizeBytes ?? sizeOf(chunk, supply.name),
    };
    this.#queue.push(fetched);
    this.#queuedRecords += records;
    supply.heldBytes += memoryOf(fetched);
    supply.wake();
    return records > 0;
  }
}

function memoryOf({ records, sizeBytes }: Fetched): number {
  return CHUNK_OVERHEAD_BYTES + records * MESSAGE_OVERHEAD_BYTES + sizeBytes;
}

/** Exact for messages. */
function sizeOf({ messages, values = [] }: SourceChunk, source: string): number {
  if (!messages) return values.length * MESSAGE_OVERHEAD_BYTES;
  let sizeBytes = 0;
  for (const { value } of messages) {
    if (typeof value === "string") sizeBytes += Buffer.byteLength(value);
    else if (ArrayBuffer.isView(value)) sizeBytes += value.length;
    else if (value !== null) {
      const rule = "a message's `value` is text, bytes or null, and anything else belongs in `values`";
      throw new MillraceError("FIX_HANDLER", `${source} gave a message of the wrong kind; ${rule}`);
    }
  }
  return sizeBytes;
}
