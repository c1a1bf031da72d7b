import type { Delivery } from "../../engine/network.js";
import { millrace } from "../../generated/rpc.js";
import { method } from "../method.js";

const { LinkRequest, LinkResponse } = millrace.internal.v1;

export const LINK = method("/millrace.internal.v1.Channel/Link", LinkRequest, LinkResponse, "duplex");

/** More than an ordinary bundle, and well within what a server takes. */
const MESSAGE_BYTES = 2 << 20;
/** More than a piece's own fields take. */
const PIECE_OVERHEAD_BYTES = 32;

type Piece = millrace.internal.v1.IBundlePiece;

/** Packs deliveries into messages: many small ones into one, and a large one into several. */
export class Packer {
  readonly #waiting: Delivery[] = [];

  get isEmpty(): boolean {
    return this.#waiting.length === 0;
  }

  add(delivery: Delivery): void {
    this.#waiting.push(delivery);
  }

  /** The pieces of the next message. A bundle is cut only if no message could hold it whole. */
  take(): Piece[] {
    const pieces: Piece[] = [];
    let roomBytes = MESSAGE_BYTES;
    for (const { sequence, bundle } of this.#waiting) {
      if (bundle.length > roomBytes) break;
      pieces.push({ sequence, data: bundle });
      roomBytes -= bundle.length + PIECE_OVERHEAD_BYTES;
    }
    this.#waiting.splice(0, pieces.length);
    if (pieces.length > 0 || this.isEmpty) return pieces;

    const { sequence, bundle } = this.#waiting[0]!;
    this.#waiting[0] = { sequence, bundle: bundle.subarray(MESSAGE_BYTES) };
    return [{ sequence, continued: true, data: bundle.subarray(0, MESSAGE_BYTES) }];
  }
}

export class Unpacker {
  #begun: Uint8Array[] = [];

  /** The delivery that this piece completes, if any. */
  add({ sequence, continued, data }: Piece): Delivery | undefined {
    this.#begun.push(data!);
    if (continued) return undefined;
    const bundle = this.#begun.length === 1 ? data! : Buffer.concat(this.#begun);
    this.#begun = [];
    return { sequence: Number(sequence), bundle };
  }
}
