/** Four 32-bit integers. */
export type IdSeed = readonly number[];

/** `random` is uniform in [0, 1). */
export function seedFrom(random: () => number): IdSeed {
  return Array.from({ length: 4 }, () => (random() * 2 ** 32) | 0);
}

/**
 * Random 64-bit ids, as two 32-bit halves so that drawing one allocates nothing. The generator is SFC32, whose
 * additions matter here: some outputs of a generator that only shifts and XORs would XOR to zero.
 */
export class TupleIds {
  /** The id that `draw` gave last. */
  high = 0;
  low = 0;
  #a: number;
  #b: number;
  #c: number;
  #counter: number;

  constructor(seed: IdSeed) {
    this.#a = seed[0]! | 0;
    this.#b = seed[1]! | 0;
    this.#c = seed[2]! | 0;
    this.#counter = seed[3]! | 0;
    for (let round = 0; round < 12; round++) this.#step();
  }

  draw(): void {
    this.high = this.#step();
    this.low = this.#step();
  }

  /** Two ends that share a seed draw the same ids, so a bundle can carry its seed in their place. */
  drawSeed(): IdSeed {
    return [this.#step(), this.#step(), this.#step(), this.#step()];
  }

  #step(): number {
    const c = this.#c;
    const result = (this.#a + this.#b + this.#counter) | 0;
    this.#counter = (this.#counter + 1) | 0;
    this.#a = this.#b ^ (this.#b >>> 9);
    this.#b = (c + (c << 3)) | 0;
    this.#c = (((c << 21) | (c >>> 11)) + result) | 0;
    return result;
  }
}
