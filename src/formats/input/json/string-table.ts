import { SHORT_KEY_BYTES, ShortKeys } from "../../../model/short-keys.js";

const LONGEST_KEPT_BYTES = 128;
const FEWEST_SLOTS = 1 << 10;
const MOST_SLOTS = 1 << 18;
/** For each slot. Half of the slots are used at most, so an average text may take twice this. */
const WORDS_PER_SLOT = 8;
/** How many texts go past a table that filled up with texts which did not repeat, such as ids. */
const REST_LOOKUPS = 4_000_000;
/** By how many bytes of a text are left, counted from -8: the bits of the next word that belong to it. */
const MASKS = Int32Array.from({ length: 21 }, (_, index) => 2 ** (8 * Math.min(4, Math.max(0, index - 8))) - 1);
const NOT_KEPT = -1;

/**
 * Gives the same string for the same bytes, as far as a table of bounded size can. That saves decoding a key again,
 * and a `Map` finds a string that it has met before without hashing or comparing it.
 *
 * In its methods, the bytes must be valid UTF-8, and `view` be of the same bytes.
 */
export class StringTable {
  /** By code. It only grows, until the table starts over with another array. */
  strings: string[] = [];
  private short = new ShortKeys();
  /** For the longer texts, with open addressing. Each slot is 0, or the index in `words` of an entry. */
  private slots = new Int32Array(FEWEST_SLOTS);
  /** Entries, end to end: the code, the length in bytes, then the text padded with zeros. */
  private words = new Int32Array(FEWEST_SLOTS * WORDS_PER_SLOT);
  private wordCount = 1;
  private lookups = 0;
  private resting = 0;

  textOf(bytes: Buffer, view: DataView, start: number, end: number): string {
    const code = this.codeOf(bytes, view, start, end);
    return code === NOT_KEPT ? bytes.toString("utf8", start, end) : this.strings[code]!;
  }

  /** The text's index in `strings`, or -1 if it is not kept. */
  codeOf(bytes: Buffer, view: DataView, start: number, end: number): number {
    const length = end - start;
    if (end + SHORT_KEY_BYTES > bytes.length || (this.resting > 0 && this.resting-- > 0)) return NOT_KEPT;
    if (this.lookups < MOST_SLOTS) this.lookups++;
    if (length > SHORT_KEY_BYTES) return this.codeOfLong(bytes, view, start, end);
    // Inverted, no byte of UTF-8 looks like the zeros that follow the last.
    const first = ~view.getInt32(start, true) & MASKS[length + 8]!;
    const second = ~view.getInt32(start + 4, true) & MASKS[length + 4]!;
    const third = ~view.getInt32(start + 8, true) & MASKS[length]!;
    const known = this.short.get(first, second, third);
    if (known >= 0) return known;
    const code = this.keep(bytes, start, end);
    if (code !== NOT_KEPT) this.short.add(first, second, third, code);
    return code;
  }

  private codeOfLong(bytes: Buffer, view: DataView, start: number, end: number): number {
    const length = end - start;
    if (length > LONGEST_KEPT_BYTES) return NOT_KEPT;
    const wholeEnd = start + (length & ~3);
    const rest = view.getInt32(wholeEnd, true) & MASKS[(length & 3) + 8]!;
    let hash = Math.imul(rest ^ length, 0x9e3779b1);
    for (let at = start; at < wholeEnd; at += 4) {
      hash = Math.imul(hash ^ (hash >>> 15) ^ view.getInt32(at, true), 0x85ebca6b);
    }

    const { slots, words } = this;
    const mask = slots.length - 1;
    // The search is cut short so that keys which collide cannot make it slow.
    for (let probe = 0, slot = (hash ^ (hash >>> 16)) & mask; probe < 16; probe++, slot = (slot + 1) & mask) {
      const entry = slots[slot]!;
      if (entry === 0) return this.addLong(slot, bytes, start, end);
      if (words[entry + 1] !== length) continue;
      let word = entry + 2;
      let at = start;
      for (; at < wholeEnd && words[word] === view.getInt32(at, true); at += 4) word++;
      if (at === wholeEnd && words[word] === rest) return words[entry]!;
    }
    return NOT_KEPT;
  }

  private addLong(slot: number, bytes: Buffer, start: number, end: number): number {
    const entry = this.wordCount;
    this.wordCount += 3 + ((end - start) >> 2);
    const code = this.keep(bytes, start, end);
    if (code === NOT_KEPT) return code;
    this.slots[slot] = entry;
    this.words[entry] = code;
    this.words[entry + 1] = end - start;
    for (let at = 0; at < end - start; at++) this.words[entry + 2 + (at >> 2)]! |= bytes[start + at]! << (8 * (at & 3));
    return code;
  }

  private keep(bytes: Buffer, start: number, end: number): number {
    const hasRoom = this.wordCount <= this.words.length && 2 * this.strings.length < this.slots.length;
    if (hasRoom) return this.strings.push(bytes.toString("utf8", start, end)) - 1;
    this.startOver();
    return NOT_KEPT;
  }

  /** The table is kept as small as its keys allow, since its speed is that of the processor's cache. */
  private startOver(): void {
    if (this.slots.length === MOST_SLOTS && this.lookups < 2 * this.strings.length) this.resting = REST_LOOKUPS;
    this.strings = [];
    this.short = new ShortKeys();
    this.slots = new Int32Array(Math.min(MOST_SLOTS, 2 * this.slots.length));
    this.words = new Int32Array(this.slots.length * WORDS_PER_SLOT);
    this.wordCount = 1;
    this.lookups = 0;
  }
}
