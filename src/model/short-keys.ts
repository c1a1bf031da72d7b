export const SHORT_KEY_BYTES = 12;

const WORDS_PER_SLOT = 4;
const FEWEST_SLOT_BITS = 8;
/** A search is cut short, so that keys which collide cannot make it slow. */
const MOST_PROBES = 32;

/**
 * A table from keys of three 32-bit words to numbers. A `Map` reads three places in memory to find a string, and
 * those are seldom in the CPU's cache. This reads one, since a key lies in its slot:
 *
 *     | number + 1 | first | second | third |
 *
 * It may forget a key that collides with many others.
 */
export class ShortKeys {
  #slotBits = FEWEST_SLOT_BITS;
  #slots = new Int32Array(WORDS_PER_SLOT << FEWEST_SLOT_BITS);
  #count = 0;

  /** -1 if it is not there. */
  get(first: number, second: number, third: number): number {
    const word = this.#find(first, second, third);
    return word < 0 ? -1 : this.#slots[word]! - 1;
  }

  /** Precondition: the key is not there. */
  add(first: number, second: number, third: number, number: number): void {
    const word = this.#find(first, second, third);
    if (word < 0) return;
    const slots = this.#slots;
    slots[word] = number + 1;
    slots[word + 1] = first;
    slots[word + 2] = second;
    slots[word + 3] = third;
    if (2 * ++this.#count > 1 << this.#slotBits) this.#grow();
  }

  /** The first word of the key's slot, or of the free one where it belongs; -1 if there is neither. */
  #find(first: number, second: number, third: number): number {
    const slots = this.#slots;
    const mixed = Math.imul(first, 0x9e3779b1) ^ Math.imul(second, 0x85ebca6b) ^ Math.imul(third, 0xc2b2ae35);
    let word = (Math.imul(mixed ^ (mixed >>> 15), 0x9e3779b1) >>> (32 - this.#slotBits)) * WORDS_PER_SLOT;
    for (let probe = 0; probe < MOST_PROBES; probe++, word = (word + WORDS_PER_SLOT) & (slots.length - 1)) {
      const differs = (slots[word + 1]! ^ first) | (slots[word + 2]! ^ second) | (slots[word + 3]! ^ third);
      if (differs === 0 || slots[word] === 0) return word;
    }
    return -1;
  }

  #grow(): void {
    const old = this.#slots;
    this.#slots = new Int32Array(WORDS_PER_SLOT << ++this.#slotBits);
    this.#count = 0;
    for (let word = 0; word < old.length; word += WORDS_PER_SLOT) {
      if (old[word] !== 0) this.add(old[word + 1]!, old[word + 2]!, old[word + 3]!, old[word]! - 1);
    }
  }
}
