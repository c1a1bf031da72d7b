/** For each record of a slice: its timestamp, and where it lies. */
export class Places {
  #timestamps: Float64Array;
  /** A start, an end and a line for each. */
  #spans: Int32Array;

  constructor(capacity: number) {
    [this.#timestamps, this.#spans] = roomFor(capacity);
  }

  /** Precondition: the indexes before it have been set. */
  set(index: number, timestamp: number, start: number, end: number, line: number): void {
    if (index === this.#timestamps.length) this.#grow();
    const spans = this.#spans;
    this.#timestamps[index] = timestamp;
    spans[3 * index] = start;
    spans[3 * index + 1] = end;
    spans[3 * index + 2] = line;
  }

  at(index: number): { start: number; end: number; line: number } {
    return { start: this.#spans[3 * index]!, end: this.#spans[3 * index + 1]!, line: this.#spans[3 * index + 2]! };
  }

  timestamps(count: number): Float64Array {
    return this.#timestamps.subarray(0, count);
  }

  #grow(): void {
    const [timestamps, spans] = [this.#timestamps, this.#spans];
    [this.#timestamps, this.#spans] = roomFor(2 * timestamps.length + 1);
    this.#timestamps.set(timestamps);
    this.#spans.set(spans);
  }
}

/** In one allocation, which is what costs. */
function roomFor(count: number): [timestamps: Float64Array, spans: Int32Array] {
  const { buffer } = Buffer.allocUnsafeSlow(20 * count);
  return [new Float64Array(buffer, 0, count), new Int32Array(buffer, 8 * count)];
}
