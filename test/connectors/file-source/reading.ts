import { onTestFinished } from "vitest";
import type { BadRecord, Source, SourceReader } from "../../../src/model/source.js";

export interface ReadingOptions {
  /** Kept up to date, as the engine would store it. */
  readonly positions?: Map<string, unknown>;
  readonly finished?: boolean;
  readonly share?: { index: number; count: number };
}

/** Drives a source as the engine does, and collects what it gives. */
export class Reading<T> {
  readonly values: T[] = [];
  readonly timestamps: number[] = [];
  readonly rejects: BadRecord[] = [];
  readonly warnings: string[] = [];
  readonly positions: Map<string, unknown>;
  reader!: SourceReader<T>;
  private wake = () => {};

  private constructor(positions: Map<string, unknown>) {
    this.positions = positions;
  }

  static async open<T>(source: Source<T>, options: ReadingOptions = {}): Promise<Reading<T>> {
    const reading = new Reading<T>(options.positions ?? new Map());
    const { index, count } = options.share ?? { index: 0, count: 1 };
    reading.reader = await source.open({
      positions: new Map(reading.positions),
      finished: options.finished ?? false,
      share: { index, count, takes: (_, nth) => nth % count === index },
      wake: () => reading.wake(),
      warn: (message) => reading.warnings.push(message),
    });
    onTestFinished(() => reading.reader.close());
    return reading;
  }

  /** Takes one batch of a partition, waiting while it loads. False if there is none. */
  async step(name = this.reader.partitions()[0]!): Promise<boolean> {
    let batch = this.reader.poll(name);
    for (; batch === "loading"; batch = this.reader.poll(name)) await this.woken();
    if (typeof batch === "string") return false;
    batch.values.forEach((value, index) => {
      this.values.push(value);
      if (batch.timestamps) this.timestamps.push(batch.timestamps[index]!);
    });
    this.rejects.push(...(batch.rejects ?? []));
    this.positions.set(name, structuredClone(batch.position));
    return true;
  }

  async drain(): Promise<this> {
    for (const name of this.reader.partitions()) while (await this.step(name));
    return this;
  }

  /** Reads on until `holds`, polling only when woken, so that a lost wake-up fails the test. */
  async until(holds: () => boolean): Promise<void> {
    for (await this.drain(); !holds(); await this.drain()) await this.woken();
  }

  private woken(): Promise<void> {
    return new Promise((resolve) => {
      this.wake = resolve;
    });
  }
}

export async function readAll<T>(source: Source<T>, options?: ReadingOptions): Promise<Reading<T>> {
  const reading = await (await Reading.open(source, options)).drain();
  await reading.reader.close();
  return reading;
}
