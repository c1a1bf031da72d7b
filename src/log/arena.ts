/**
 * Memory for the rows of one commit, used again for the next. Fresh buffers at the rate of the disk would cost more in
 * page faults and full collections than the copying does. It grows to twice the largest commit at most.
 */
export class Arena {
  #bytes = Buffer.alloc(0);
  #usedBytes = 0;

  /** The pieces as one. The result is valid until the first `join` after a `reset`. */
  join(pieces: readonly Uint8Array[]): Uint8Array {
    if (pieces.length === 1) return pieces[0]!;
    const start = this.#usedBytes;
    const end = pieces.reduce((sum, piece) => sum + piece.length, start);
    // What has been handed out stays in the old buffer.
    if (end > this.#bytes.length) this.#bytes = Buffer.allocUnsafeSlow(2 * end);
    for (const piece of pieces) {
      this.#bytes.set(piece, this.#usedBytes);
      this.#usedBytes += piece.length;
    }
    return this.#bytes.subarray(start, end);
  }

  reset(): void {
    this.#usedBytes = 0;
  }
}
