import { ENDED, NOT_STARTED } from "./progress.js";

/** The allowance is kept in about this many pieces, which is also how exact it is. */
const PIECES = 64;

/**
 * How far a source has read ahead, in work. Event time alone cannot say: an hour may hold ten records or a billion.
 * It remembers the allowance's worth of reading that reached furthest in time.
 */
export class Lead {
  readonly #allowanceUnits: number;
  /** Earliest first. Without the first, they come to less than the allowance. */
  readonly #pieces: { readonly watermark: number; readonly units: number }[] = [];
  #units = 0;
  #openUnits = 0;
  #openWatermark = ENDED;

  constructor(allowanceUnits: number) {
    this.#allowanceUnits = allowanceUnits;
  }

  /** Takes note of a batch, and of the watermark that it left its partition at. */
  add(watermark: number, units: number): void {
    this.#openWatermark = Math.min(this.#openWatermark, watermark);
    this.#openUnits += units;
    if (this.#openUnits * PIECES < this.#allowanceUnits) return;
    const pieces = this.#pieces;
    const piece = { watermark: this.#openWatermark, units: this.#openUnits };
    pieces.splice(pieces.findLastIndex((other) => other.watermark <= piece.watermark) + 1, 0, piece);
    this.#units += piece.units;
    while (this.#units - pieces[0]!.units >= this.#allowanceUnits) this.#units -= pieces.shift()!.units;
    this.#openUnits = 0;
    this.#openWatermark = ENDED;
  }

  /** The whole allowance has been spent on what lies beyond any watermark lower than this. */
  get spentBelow(): number {
    return this.#units >= this.#allowanceUnits ? this.#pieces[0]!.watermark : NOT_STARTED;
  }
}
