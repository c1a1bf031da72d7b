import type { SealedBatch, SinkStamp } from "../../model/sink.js";
import { BatchContent, type FrameEncoder } from "./sink-batch.js";
import type { BatchLimits } from "./sink-destination.js";
import type { BatchIds, PiecePosition } from "./sink-ids.js";

/** Roughly what a piece takes in memory beside its records. */
const PIECE_OVERHEAD_BYTES = 256;

interface OpenBatch {
  readonly firstId: number;
  readonly timeMs: number;
  /** By `performance.now`. */
  readonly dueMs: number;
  sizeBytes: number;
  count: number;
}

/** A batch whose pieces are all committed. */
export interface WholeBatch {
  readonly id: number;
  readonly timeMs: number;
  readonly content: BatchContent;
  readonly pieces: readonly SealedBatch[];
}

/**
 * Cuts a sink's output into batches. Each turn stores a piece, which joins the open batch until that is full or the
 * destination is free to take it. So batches are small while the destination keeps up, and grow when it does not.
 *
 * Invariant: a batch is given out only once it is closed and all of its pieces are committed. A restart closes the open
 * batch, so the pieces that it finds in the store make the same batches again.
 */
export class BatchCutter<T> {
  position: PiecePosition;
  readonly #encoder: FrameEncoder<T>;
  readonly #ids: BatchIds;
  readonly #limits: BatchLimits;
  #frames: Uint8Array[] = [];
  #framesBytes = 0;
  #open: OpenBatch | undefined;
  /** The last piece of the last batch that was closed before it was full. */
  #closedAt: number;
  /** The committed pieces of the next batch to give out, and perhaps the first of the one after it. */
  #gathered: SealedBatch[] = [];

  constructor(encoder: FrameEncoder<T>, ids: BatchIds, limits: BatchLimits, committed: PiecePosition) {
    this.#encoder = encoder;
    this.#ids = ids;
    this.#limits = limits;
    this.position = committed;
    this.#closedAt = committed.id;
  }

  get openBytes(): number {
    return this.#framesBytes + this.#encoder.sizeBytes;
  }

  get isFull(): boolean {
    const { maxBytes, maxRecords } = this.#limits;
    const open = this.#open;
    return (
      (open?.count ?? 0) + this.#encoder.count >= maxRecords || (open?.sizeBytes ?? 0) + this.openBytes >= maxBytes
    );
  }

  /** Pieces have been taken that are in no batch yet. */
  get isGathering(): boolean {
    return this.#gathered.length > 0;
  }

  /** How long until `next` will close the open batch. Undefined unless that is what it waits for. */
  get lingerMs(): number | undefined {
    const last = this.#gathered.at(-1)?.position as PiecePosition | undefined;
    return last && last.firstId === this.#open?.firstId ? this.#open.dueMs - performance.now() : undefined;
  }

  add(value: T, key: string, stamp: SinkStamp): void {
    this.#encoder.add(value, key, stamp);
  }

  /** Precondition: there is no `maxRecords`, since a frame is neither counted nor cut. */
  addFrame(frame: Uint8Array): void {
    if (this.#encoder.count > 0) this.#keep(this.#encoder.take());
    this.#keep(frame);
  }

  seal(): Uint8Array | undefined {
    if (this.openBytes === 0) return undefined;
    const id = this.#ids.after(this.position.id);
    const isLast = this.isFull;
    const dueMs = performance.now() + this.#limits.lingerMs;
    const batch = this.#open ?? { firstId: id, timeMs: Date.now(), dueMs, sizeBytes: 0, count: 0 };
    batch.sizeBytes += this.openBytes + PIECE_OVERHEAD_BYTES;
    batch.count += this.#encoder.count;
    this.#open = isLast ? undefined : batch;
    this.position = { id, firstId: batch.firstId, timeMs: batch.timeMs, isLast };

    if (this.#encoder.count > 0) this.#keep(this.#encoder.take());
    const piece = this.#frames.length === 1 ? this.#frames[0] : Buffer.concat(this.#frames);
    this.#frames = [];
    this.#framesBytes = 0;
    return piece;
  }

  /** Undefined while no batch is whole. `take` gives the next committed piece, if there is one. */
  next(take: () => SealedBatch | undefined, mayLinger: boolean): WholeBatch | undefined {
    const gathered = this.#gathered;
    for (;;) {
      const last = gathered.at(-1)?.position as PiecePosition | undefined;
      if (last && (last.isLast || last.id === this.#closedAt)) return this.#giveOut([]);
      const piece = take();
      if (piece) {
        if (last && (piece.position as PiecePosition).firstId !== last.firstId) return this.#giveOut([piece]);
        gathered.push(piece);
        continue;
      }
      const { lingerMs } = this;
      if (lingerMs === undefined || (mayLinger && lingerMs > 0)) return undefined;
      this.#open = undefined;
      this.#closedAt = this.position.id;
    }
  }

  #giveOut(rest: SealedBatch[]): WholeBatch {
    const pieces = this.#gathered;
    this.#gathered = rest;
    const { id, timeMs } = pieces.at(-1)!.position as PiecePosition;
    return { id, timeMs, content: new BatchContent(pieces.map(({ payload }) => payload)), pieces };
  }

  #keep(frame: Uint8Array): void {
    this.#frames.push(frame);
    this.#framesBytes += frame.length;
  }
}
