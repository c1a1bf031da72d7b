import type { SealedBatch, Sink, SinkContext, SinkEncoder, SinkWriter } from "../../src/model/sink.js";
import { InjectedError, type Life } from "./life.js";
import type { Monitor } from "./monitor.js";

/** Stands in the pipeline until a process connects it to its destination. */
export const UNCONNECTED_SINK: Sink<unknown> = {
  settings: {},
  open: () => Promise.reject(new Error("the sink is not connected")),
};

function lineEncoder(): SinkEncoder<unknown> {
  const lines: string[] = [];
  return {
    add: (value) => void lines.push(JSON.stringify(value)),
    get sizeBytes() {
      return lines.join().length;
    },
    take: () => Buffer.from(`[${lines.splice(0)}]`),
  };
}

/** A slow file of JSON lines. A write can be torn at any line, and a position is a number of lines. */
export class Destination {
  readonly lines: string[] = [];
  readonly #stage: string;
  readonly #monitor: Monitor;
  readonly #writeMs: number;

  constructor(stage: string, monitor: Monitor, writeMs: number) {
    this.#stage = stage;
    this.#monitor = monitor;
    this.#writeMs = writeMs;
  }

  /** The sink as one process has it. */
  connect(life: Life): Sink<unknown> {
    const sink: Sink<unknown> = { settings: {}, open: async (context) => this.#open(life, context) };
    return this.#monitor.guarantee === "exactly-once" ? sink : { ...sink, survivesLoss: true, encoder: lineEncoder };
  }

  #open(life: Life, { stored, losesBatches }: SinkContext): SinkWriter<unknown> {
    const { written, committed } = (stored ?? { written: 0, committed: 0 }) as { written: number; committed: number };
    const { length } = this.lines;
    if (length < written || length > committed) {
      if (life.isReplaced) throw new Error("the sink has more than this owner has committed");
      this.#monitor.broken(7, life.shard, `${this.#stage} has ${length} lines, not ${written} to ${committed}`);
    }
    let open: string[] = [];
    const writer = {
      position: losesBatches ? length : committed,
      openBytes: 0,
      add(value: unknown): void {
        open.push(JSON.stringify(value));
        writer.openBytes += open.at(-1)!.length;
      },
      addEncoded(lines: Uint8Array): void {
        for (const value of JSON.parse(Buffer.from(lines).toString())) writer.add(value);
      },
      seal(): Uint8Array | undefined {
        const payload = open.length > 0 ? Buffer.from(open.join("\n")) : undefined;
        writer.position += open.length;
        writer.openBytes = 0;
        open = [];
        return payload;
      },
      write: (batches: readonly SealedBatch[]) => this.#write(life, batches),
      close: async () => {},
    };
    return writer;
  }

  async #write(life: Life, batches: readonly SealedBatch[]): Promise<void> {
    const lines = batches.flatMap(({ payload }) => Buffer.from(payload).toString().split("\n"));
    const end = batches.at(-1)!.position as number;
    if (life.alive && end > this.#monitor.syncedRecords(life.shard, this.#stage)) {
      this.#monitor.broken(1, life.shard, `wrote line ${end} of ${this.#stage}, which is not synced`);
    }
    await life.wait(this.#writeMs);
    for (const [index, line] of lines.entries()) {
      if (life.failing === "sink" && life.world.random.chance(0.5)) throw new InjectedError("the sink is broken");
      if (life.act()) this.#writeLine(life, end - lines.length + index, line);
    }
    await life.wait(this.#writeMs);
  }

  #writeLine({ world, shard, isReplaced }: Life, index: number, line: string): void {
    const name = `line ${index + 1} of ${this.#stage}`;
    world.trace?.(shard, `writes ${name}: ${line}`);
    if (isReplaced) world.count("stale owner writes");
    if (index > this.lines.length) this.#monitor.broken(3, shard, `left a gap before ${name}`);
    if (index >= this.lines.length) this.lines.push(line);
    else if (line === this.lines[index]) world.count("line is written twice");
    else this.#monitor.broken(4, shard, `${name} changed when it was written again`);
  }
}
