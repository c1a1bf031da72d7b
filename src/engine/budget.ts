import type { StateCache } from "../state/cache.js";

/** Between slices, acknowledgements and finished writes get their turn. */
const SLICE_UNITS = 16_384;
const INPUT_BYTES_PER_UNIT = 256;
/** So a turn's output is a fraction of an outbox, and one turn is written while the next is made. */
const OUTPUT_BYTES_PER_UNIT = 16;

/** How much more the turn may take on. A unit is one timer or record, or so many bytes. */
export class Budget {
  /** The wall time that the current slice sees. */
  now = 0;
  /** Units since the last commit. */
  spent = 0;
  /** The most units in one turn. */
  turnUnits: number;
  readonly #cache: StateCache;
  #sliceEnd = 0;
  #closing = false;

  constructor(turnUnits: number, cache: StateCache) {
    this.turnUnits = turnUnits;
    this.#cache = cache;
  }

  get turnFull(): boolean {
    return this.spent >= this.turnUnits || (this.spent > 0 && this.#cache.turnFull);
  }

  get exhausted(): boolean {
    return this.spent >= this.#sliceEnd || (this.#closing ? this.#cache.turnOverfull : this.turnFull);
  }

  startSlice(now: number): void {
    this.now = now;
    this.#sliceEnd = Math.min(this.spent + SLICE_UNITS, this.turnUnits);
    this.#closing = false;
  }

  /** Allows for what the end of a turn sets off, however much has been spent: state that closes now is not stored. */
  startClosing(): void {
    this.#sliceEnd = this.spent + Math.ceil(this.turnUnits / 4);
    this.#closing = true;
  }

  spendOnInput(records: number, sizeBytes: number): void {
    this.spent += Math.max(1, records, Math.floor(sizeBytes / INPUT_BYTES_PER_UNIT));
  }

  spendOnOutput(sizeBytes: number): void {
    this.spent += Math.floor(sizeBytes / OUTPUT_BYTES_PER_UNIT);
  }
}
