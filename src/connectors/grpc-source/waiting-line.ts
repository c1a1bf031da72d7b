/** Requests in the order in which they came, whoever sent them. */
export class WaitingLine<Item extends { readonly producer: string }> {
  #items: (Item | undefined)[] = [];
  #taken = 0;
  readonly #counts = new Map<string, number>();

  get isEmpty(): boolean {
    return this.#counts.size === 0;
  }

  hasOneOf(producer: string): boolean {
    return this.#counts.has(producer);
  }

  add(item: Item): void {
    this.#items.push(item);
    this.#counts.set(item.producer, (this.#counts.get(item.producer) ?? 0) + 1);
  }

  /** Costs O(1), amortised. Precondition: the line is not empty. */
  take(): Item {
    const item = this.#items[this.#taken]!;
    this.#items[this.#taken++] = undefined;
    if (2 * this.#taken >= this.#items.length) [this.#items, this.#taken] = [this.#items.slice(this.#taken), 0];
    const left = this.#counts.get(item.producer)! - 1;
    if (left > 0) this.#counts.set(item.producer, left);
    else this.#counts.delete(item.producer);
    return item;
  }
}
