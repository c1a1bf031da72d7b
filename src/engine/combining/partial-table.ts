import type { Combiner, FlatPartials } from "../../model/combiner.js";
import type { PartialsByKey } from "../partials.js";
import type { KeyNumbers } from "./key-numbers.js";

/** A table that has fewer than one key in so many is sparse: it pays for nothing that goes by the number of all keys. */
const SPARSE = 16;
const FEWEST_PLACES = 8;
const NO_PLACES = new Int32Array(0);

/** How a table holds one combiner's partials. */
export interface PartialLayout extends FlatPartials<unknown> {
  partialAt(cells: unknown[], at: number): unknown;
}

/** The one place where flat partials are chosen. Any other partial is a single cell. */
export function layoutOf(combiner: Combiner<unknown, unknown, never>): PartialLayout {
  const { flat } = combiner;
  if (flat) return { ...flat, partialAt: (cells, at) => cells.slice(at, at + flat.width) };
  return {
    width: 1,
    start: (cells) => cells.push(undefined),
    add(cells, at, value, timestamp) {
      cells[at] = combiner.fold(cells[at], value, timestamp);
    },
    partialAt: (cells, at) => cells[at],
  };
}

/** One group's partials by key number, end to end in one array, so that folding a record touches little memory. */
export class PartialTable implements PartialsByKey {
  size = 0;
  readonly isInKeyOrder: boolean;
  readonly #numbers: KeyNumbers;
  readonly #layout: PartialLayout;
  /** For each key: its number, then the cells of its partial. */
  readonly #cells: unknown[] = [];
  /** By key number: the index of the partial's first cell, or 0. */
  #places = NO_PLACES;
  /** The same, for the numbers past the end of that. */
  readonly #farPlaces = new Map<number, number>();

  constructor(layout: PartialLayout, numbers: KeyNumbers, isInKeyOrder: boolean) {
    this.#layout = layout;
    this.#numbers = numbers;
    this.isInKeyOrder = isInKeyOrder;
  }

  /** Returns true if the key is new here. */
  fold(key: number, value: unknown, timestamp: number): boolean {
    const place = this.#find(key);
    this.#layout.add(this.#cells, place || this.#start(key), value, timestamp);
    return place === 0;
  }

  forEach(visit: (partial: unknown, key: string) => void): void {
    const { keys } = this.#numbers;
    const order = this.#order();
    for (let index = 0; index < order.length; index++) {
      const place = this.#find(order[index]!);
      if (place > 0) visit(this.#layout.partialAt(this.#cells, place), keys[order[index]!]!);
    }
  }

  /** Key numbers, among which are all of this table's. */
  #order(): readonly number[] {
    const numbers = this.#numbers;
    if (!this.isInKeyOrder) return this.#ownKeys();
    return SPARSE * this.size < numbers.keys.length ? this.#ownKeys().sort(numbers.compare) : numbers.inKeyOrder();
  }

  #find(key: number): number {
    return key < this.#places.length ? this.#places[key]! : (this.#farPlaces.get(key) ?? 0);
  }

  #start(key: number): number {
    const reach = SPARSE * this.size++;
    if (key >= this.#places.length && key < reach) this.#widen(2 * Math.max(key, FEWEST_PLACES));
    const place = this.#cells.push(key);
    this.#layout.start(this.#cells);
    if (key < this.#places.length) this.#places[key] = place;
    else this.#farPlaces.set(key, place);
    return place;
  }

  #widen(length: number): void {
    const places = new Int32Array(length);
    places.set(this.#places);
    for (const [key, place] of this.#farPlaces) {
      if (key >= length) continue;
      places[key] = place;
      this.#farPlaces.delete(key);
    }
    this.#places = places;
  }

  #ownKeys(): number[] {
    const keys: number[] = [];
    for (let at = 0; at < this.#cells.length; at += this.#layout.width + 1) keys.push(this.#cells[at] as number);
    return keys;
  }
}
