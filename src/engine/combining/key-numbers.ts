import { SHORT_KEY_BYTES, ShortKeys } from "../../model/short-keys.js";
import { compareText } from "../../timers/durable-queue.js";

/** Numbers keys from 0, in the order in which they are first seen. */
export class KeyNumbers {
  /** By number. */
  readonly keys: string[] = [];
  readonly #numbers = new Map<string, number>();
  /** This only saves a look in that. */
  readonly #short = new ShortKeys();
  #codebook: object | undefined;
  #byCode = new Int32Array(0);
  readonly #sorted: number[] = [];

  numberOf(key: string): number {
    const { length } = key;
    if (length > SHORT_KEY_BYTES) return this.#lookUp(key);
    let first = 0;
    let second = 0;
    let third = 0;
    let allBits = 0;
    for (let at = 0; at < length; at++) {
      // One more than the code, so that no character looks like the zeros that follow the last.
      const byte = key.charCodeAt(at) + 1;
      allBits |= byte;
      if (at < 4) first |= byte << (8 * at);
      else if (at < 8) second |= byte << (8 * (at - 4));
      else third |= byte << (8 * (at - 8));
    }
    if (allBits > 0xff) return this.#lookUp(key);
    const known = this.#short.get(first, second, third);
    if (known >= 0) return known;
    const number = this.#lookUp(key);
    this.#short.add(first, second, third, number);
    return number;
  }

  /** The number that has been noted for a source's own code for a key, or -1. */
  ofCode(codebook: object, code: number): number {
    return codebook === this.#codebook && code >= 0 && code < this.#byCode.length ? this.#byCode[code]! : -1;
  }

  noteCode(codebook: object, code: number, number: number): void {
    if (codebook !== this.#codebook) this.#byCode.fill(-1);
    this.#codebook = codebook;
    if (code >= this.#byCode.length) {
      const longer = new Int32Array(2 * code + 1).fill(-1);
      longer.set(this.#byCode);
      this.#byCode = longer;
    }
    this.#byCode[code] = number;
  }

  /** Every number, in the order of the keys. Only those that are new since the last call have to be sorted. */
  inKeyOrder(): readonly number[] {
    const sorted = this.#sorted;
    if (sorted.length === this.keys.length) return sorted;
    while (sorted.length < this.keys.length) sorted.push(sorted.length);
    return sorted.sort(this.compare);
  }

  readonly compare = (one: number, other: number): number => compareText(this.keys[one]!, this.keys[other]!);

  #lookUp(key: string): number {
    let number = this.#numbers.get(key);
    if (number === undefined) {
      number = this.keys.push(key) - 1;
      this.#numbers.set(key, number);
    }
    return number;
  }
}
