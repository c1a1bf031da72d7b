/** A seeded stream of choices: a Weyl sequence, scrambled by MurmurHash3's finalizer. */
export class Random {
  /** Of a delay that is twenty times the usual. */
  stallChance = 0.03;
  #state: number;

  constructor(seed: number) {
    this.#state = scramble(seed);
  }

  /** Uniform in [0, 1). */
  fraction(): number {
    this.#state = (this.#state + 0x9e3779b9) | 0;
    return scramble(this.#state) / 2 ** 32;
  }

  chance(probability: number): boolean {
    return this.fraction() < probability;
  }

  /** A whole number, bounds included. */
  between(least: number, most: number): number {
    return least + Math.floor(this.fraction() * (most - least + 1));
  }

  pick<T>(choices: readonly T[]): T {
    return choices[this.between(0, choices.length - 1)]!;
  }

  /** Mostly about `typicalMs`, and now and then twenty times that, as with real disks and networks. */
  delay(typicalMs: number): number {
    return 2 * typicalMs * this.fraction() * (this.chance(this.stallChance) ? 20 : 1);
  }
}

function scramble(value: number): number {
  const once = Math.imul(value ^ (value >>> 16), 0x85ebca6b);
  const twice = Math.imul(once ^ (once >>> 13), 0xc2b2ae35);
  return (twice ^ (twice >>> 16)) >>> 0;
}
