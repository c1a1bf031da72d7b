const MOST_HOLES = 256;
const MOST_WORDS = 2048;

/**
 * What one record had between its values: keys, brackets, commas and blanks. The lines of a log mostly differ in
 * their values alone, so the next one can be checked against this four bytes at a time, with no look at its keys.
 *
 *     {"ts":17,"user":{"id":"a"}}   is   `{"ts":`  hole  `,"user":{"id":`  hole  `}}`
 */
export class RecordShape {
  /** -1 while there is no shape. */
  holeCount = -1;
  /** For each hole: the slot of the field in use that it holds, or -1. */
  readonly slots = new Int32Array(MOST_HOLES);
  private readonly lengths = new Int32Array(MOST_HOLES + 1);
  private readonly firstWords = new Int32Array(MOST_HOLES + 1);
  /** The texts, each padded with zeros to whole words. */
  private readonly words = new Int32Array(MOST_WORDS);

  /** `holes` has a start, an end and a slot for each value of the record. */
  learn(bytes: Buffer, start: number, end: number, holes: readonly number[]): void {
    const count = holes.length / 3;
    this.holeCount = -1;
    if (count > MOST_HOLES) return;
    let word = 0;
    for (let index = 0; index <= count; index++) {
      const from = index === 0 ? start : holes[3 * index - 2]!;
      const length = (index === count ? end : holes[3 * index]!) - from;
      const wordCount = (length + 3) >> 2;
      if (word + wordCount > MOST_WORDS) return;
      this.words.fill(0, word, word + wordCount);
      for (let at = 0; at < length; at++) this.words[word + (at >> 2)]! |= bytes[from + at]! << (8 * (at & 3));
      this.lengths[index] = length;
      this.firstWords[index] = word;
      if (index < count) this.slots[index] = holes[3 * index + 2]!;
      word += wordCount;
    }
    this.holeCount = count;
  }

  /** The index after the text that comes before hole `index`, if that text is at `at`; otherwise -1. */
  skipText(index: number, view: DataView, at: number, limit: number): number {
    const end = at + this.lengths[index]!;
    if (end + 3 > limit) return -1;
    let word = this.firstWords[index]!;
    for (; at + 4 <= end; at += 4) if (view.getInt32(at, true) !== this.words[word++]) return -1;
    if (at === end) return end;
    return (view.getInt32(at, true) & ((1 << (8 * (end - at))) - 1)) === this.words[word] ? end : -1;
  }
}
