const SLOT_BITS = 17;
const LONGEST_KEPT = 64;

/**
 * Gives the same string for the same bytes, as far as a table of fixed size can. That saves decoding a key again,
 * and a `Map` finds a string that it has met before without hashing or comparing it.
 */
export class StringTable {
  private readonly hashes = new Int32Array(1 << SLOT_BITS);
  private readonly strings = new Array<string>(1 << SLOT_BITS).fill("");

  /** The bytes must be valid UTF-8. */
  textOf(bytes: Buffer, start: number, end: number): string {
    if (end - start > LONGEST_KEPT) return bytes.toString("utf8", start, end);
    let hash = 0;
    let allBits = 0;
    for (let at = start; at < end; at++) {
      const byte = bytes[at]!;
      hash = Math.imul(hash ^ byte, 0x9e3779b1);
      allBits |= byte;
    }
    if (allBits >= 0x80) return bytes.toString("utf8", start, end);

    // A text may sit in either slot of a pair, so that two frequent keys do not keep evicting each other.
    const first = hash >>> (32 - SLOT_BITS);
    const slot = this.hashes[first] === hash ? first : first ^ 1;
    if (this.hashes[slot] !== hash) {
      // The string is kept only when it comes again: ids that never do would just fill the old generation.
      const free = this.hashes[first] === 0 || (this.hashes[slot] !== 0 && hash & 256) ? first : slot;
      this.hashes[free] = hash;
      return bytes.toString("latin1", start, end);
    }
    if (!spells(this.strings[slot]!, bytes, start, end)) this.strings[slot] = bytes.toString("latin1", start, end);
    return this.strings[slot]!;
  }
}

function spells(text: string, bytes: Buffer, start: number, end: number): boolean {
  if (text.length !== end - start) return false;
  for (let at = start; at < end; at++) if (text.charCodeAt(at - start) !== bytes[at]) return false;
  return true;
}
