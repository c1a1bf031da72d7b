import type { RecordWatcher } from "../../formats/input/slice.js";
import type { SourceBatch } from "../../model/source.js";
import { NOT_STARTED } from "../../watermark/progress.js";
import { ChunkRecords, type Memory, type Records } from "./source-batch.js";
import type { MessagePlan } from "./source-options.js";
import { Prefetch, type Supply } from "./source-prefetch.js";

/** A partition's stored position. */
export interface StoredPlace extends Memory {
  /** The connector's own. */
  readonly position: unknown;
  /** The partition's watermark, for its children to start from. */
  readonly watermark: number;
  /** It has been read to an end that is final. */
  readonly closed: boolean;
}

const START: StoredPlace = { position: undefined, count: 0, watermark: NOT_STARTED, closed: false };
const NO_RECORDS: Records<never> = { values: [], sizeBytes: 0, locate: () => ({ file: "", line: 0, text: "" }) };

/** One partition of this worker: makes batches of its chunks, and keeps its place. */
export class ConnectorPartition<T> {
  /** After the last batch. */
  place: StoredPlace;
  prefetch: Prefetch | undefined;
  readonly #plan: MessagePlan<T>;
  /** The watermark of its parents, until the engine has been told. */
  #inherited: number | undefined;

  constructor(
    readonly name: string,
    readonly parents: readonly string[],
    /** As a bad record shows it. */
    readonly label: string,
    stored: StoredPlace | undefined,
    plan: MessagePlan<T>,
  ) {
    this.place = stored ?? START;
    this.#plan = plan;
  }

  start(supply: Supply, parentsWatermark: number): void {
    if (parentsWatermark > this.place.watermark) this.#inherited = parentsWatermark;
    this.prefetch = new Prefetch(supply, this.name, this.place.position);
  }

  /** Undefined when nothing is at hand. */
  nextBatch(watcher: RecordWatcher | undefined): SourceBatch<T> | undefined {
    if (this.#inherited !== undefined) {
      const watermark = this.#inherited;
      this.#inherited = undefined;
      this.place = { ...this.place, watermark };
      return { ...NO_RECORDS, watermark, position: this.place };
    }
    const fetched = this.prefetch?.take();
    if (!fetched) return undefined;
    const { chunk, position, sizeBytes } = fetched;
    chunk.taken?.();
    const own = chunk.decoded as Records<T> | undefined;
    const records = own ?? new ChunkRecords(chunk, sizeBytes, this.#plan, this.label, this.place, watcher);
    const memory = records instanceof ChunkRecords ? records.memory : this.place;
    this.place = { ...memory, position, watermark: this.#watermarkAfter(records), closed: false };
    return Object.assign(records, { position: this.place, isQuiet: fetched.records === 0 && chunk.caughtUp });
  }

  /** The batch that stores that the partition has ended for good. */
  close(): SourceBatch<T> {
    this.place = { ...this.place, closed: true };
    return { ...NO_RECORDS, position: this.place };
  }

  /** By the engine's own rule. */
  #watermarkAfter({ timestamps }: Records<T>): number {
    const { maxDelayMs, maxAheadMs } = this.#plan.timing;
    if (maxDelayMs === undefined || !timestamps) return this.place.watermark;
    const now = Date.now();
    let highest = NOT_STARTED;
    for (let index = 0; index < timestamps.length; index++) {
      const timestamp = timestamps[index]!;
      if (timestamp > highest && timestamp <= now + maxAheadMs) highest = timestamp;
    }
    return Math.max(this.place.watermark, Math.min(highest, now) - maxDelayMs);
  }
}
