import type { KeyCounts } from "../../vitals/shard-vitals.js";
import { excerpt } from "./excerpt.js";

const MOST_SAMPLES = 1024;
const KEYS_TOLD = 20;

interface Sample {
  keys: string[];
  /** Each key stands for this many records. */
  stride: number;
}

/** Finds the commonest keys of a stream from a bounded sample. Any other record costs a decrement. */
export class KeyCensus {
  /** It samples nothing until its first period begins. */
  #untilNext = 0x3fff_ffff;
  #present: Sample = { keys: [], stride: 1 };
  #previous: Sample = { keys: [], stride: 1 };
  /** Not the clock's chance, so that looking at a job cannot change what it does. */
  #seed = 1;

  note(key: string): void {
    if (this.isDue()) this.sample(key);
  }

  /** `note` in two steps, for a key that takes work to get. Counts a record, and says whether to `sample` its key. */
  isDue(): boolean {
    return --this.#untilNext === 0;
  }

  /** Forgets the period before the one that ends. */
  beginPeriod(): void {
    this.#previous = this.#present;
    this.#present = { keys: [], stride: 1 };
    this.#untilNext = 1;
  }

  read(stage: string): KeyCounts {
    const counts = new Map<string, number>();
    let records = 0;
    for (const { keys, stride } of [this.#previous, this.#present]) {
      for (const key of keys) counts.set(key, (counts.get(key) ?? 0) + stride);
      records += keys.length * stride;
    }
    const commonest = [...counts].sort((a, b) => b[1] - a[1]).slice(0, KEYS_TOLD);
    return { stage, records, keys: commonest };
  }

  sample(key: string): void {
    const sample = this.#present;
    sample.keys.push(excerpt(key));
    if (sample.keys.length >= MOST_SAMPLES) {
      sample.keys = sample.keys.filter(() => this.#random() < 0.5);
      sample.stride *= 2;
    }
    // At random, so that no pattern in the input can hide a key.
    this.#untilNext = 1 + Math.floor(this.#random() * (2 * sample.stride - 1));
  }

  #random(): number {
    this.#seed = (Math.imul(this.#seed, 1_664_525) + 1_013_904_223) | 0;
    return (this.#seed >>> 0) / 2 ** 32;
  }
}
