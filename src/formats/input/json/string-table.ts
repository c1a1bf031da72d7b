const LONGEST_KEPT_BYTES = 128;
const FEWEST_SLOTS = 1 << 10;
const MOST_SLOTS = 1 << 18;
/** For each slot. Half of the slots are used at most, so an average text may take twice this. */
const WORDS_PER_SLOT = 8;
/** How many texts go past a table that filled up with texts which did not repeat, such as ids. */
const REST_LOOKUPS = 4_000_000;

/**
 * Gives the same string for the same bytes, as far as a table of bounded size can. That saves decoding a key again,
 * and a `Map` finds a string that it has met before without hashing or comparing it.
 */
export class StringTable {
  /** Open addressing. Each slot is 0, or the index in `words` of an entry. */
  private slots = new Int32Array(FEWEST_SLOTS);
  /** Entries, end to end: the index in `strings`, the length in bytes, then the text padded with zeros. */
  private words = new Int32Array(FEWEST_SLOTS * WORDS_PER_SLOT);
  private wordCount = 1;
  private strings: string[] = [];
  private hits = 0;
  private resting = 0;

  /** The bytes must be valid UTF-8, and `view` be of the same bytes. */
  textOf(bytes: Buffer, view: DataView, start: number, end: number): string {
    const length = end - start;
    if (length > LONGEST_KEPT_BYTES || end + 4 > bytes.length || (this.resting > 0 && this.resting-- > 0)) {
      return bytes.toString("utf8", start, end);
    }
    const wholeEnd = start + (length & ~3);
    const rest = view.getInt32(wholeEnd, true) & ((1 << (8 * (length & 3))) - 1);
    let hash = Math.imul(rest ^ length, 0x9e3779b1);
    for (let at = start; at < wholeEnd; at += 4) {
      hash = Math.imul(hash ^ (hash >>> 15) ^ view.getInt32(at, true), 0x85ebca6b);
    }

    const { slots, words } = this;
    const mask = slots.length - 1;
    // The search is cut short so that keys which collide cannot make it slow.
    for (let probe = 0, slot = (hash ^ (hash >>> 16)) & mask; probe < 16; probe++, slot = (slot + 1) & mask) {
      const entry = slots[slot]!;
      if (entry === 0) return this.add(slot, bytes, start, end);
      if (words[entry + 1] !== length) continue;
      let word = entry + 2;
      let at = start;
      for (; at < wholeEnd && words[word] === view.getInt32(at, true); at += 4) word++;
      if (at < wholeEnd || words[word] !== rest) continue;
      this.hits++;
      return this.strings[words[entry]!]!;
    }
    return bytes.toString("utf8", start, end);
  }

  private add(slot: number, bytes: Buffer, start: number, end: number): string {
    const text = bytes.toString("utf8", start, end);
    const entry = this.wordCount;
    this.wordCount += 3 + ((end - start) >> 2);
    if (this.wordCount > this.words.length || 2 * this.strings.length >= this.slots.length) {
      this.startOver();
      return text;
    }
    this.slots[slot] = entry;
    this.words[entry] = this.strings.push(text) - 1;
    this.words[entry + 1] = end - start;
    for (let at = 0; at < end - start; at++) this.words[entry + 2 + (at >> 2)]! |= bytes[start + at]! << (8 * (at & 3));
    return text;
  }

  /** The table is kept as small as its keys allow, since its speed is that of the processor's cache. */
  private startOver(): void {
    if (this.slots.length === MOST_SLOTS && this.hits < this.strings.length) this.resting = REST_LOOKUPS;
    this.slots = new Int32Array(Math.min(MOST_SLOTS, 2 * this.slots.length));
    this.words = new Int32Array(this.slots.length * WORDS_PER_SLOT);
    this.wordCount = 1;
    this.strings = [];
    this.hits = 0;
  }
}
