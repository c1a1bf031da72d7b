import { MAIN_OUTPUT } from "../model/topology.js";
import type { RecentRecord } from "../vitals/shard-vitals.js";
import type { Progress } from "../watermark/progress.js";
import { show } from "./handler-error.js";
import type { StageHead } from "./head.js";
import { excerpt } from "./monitor/excerpt.js";
import type { Emit } from "./stamp.js";

/** Bounds the samples of a turn, which may be open for long, of a stage that may name its outputs from data. */
const MOST_SAMPLES = 200;
const MOST_SAMPLED_OUTPUTS = 20;

type Sample = Omit<RecentRecord, "atMs">;

export interface Output {
  readonly name: string;
  /** Undefined when nothing reads this output. */
  emit: Emit | undefined;
  count: number;
  /** While it is above zero, whoever produces a record shows it to `sample` first. */
  samplesWanted: number;
}

/** What leaves a stage: its named outputs, each counted whether or not it is read, and their common progress. */
export class StageOutputs {
  readonly progress: Progress;
  readonly main: Output;
  readonly #outputs = new Map<string, Output>();
  readonly #samples: Sample[] = [];
  #samplesWanted = 0;

  constructor(head: StageHead) {
    this.progress = { ...head.output };
    for (const [name, count] of Object.entries(head.produced)) this.named(name).count = count;
    this.main = this.named(MAIN_OUTPUT);
  }

  /** How many records the stage has produced on this shard, to all of its outputs. */
  get total(): number {
    let total = 0;
    for (const { count } of this.#outputs.values()) total += count;
    return total;
  }

  named(name: string): Output {
    let output = this.#outputs.get(name);
    if (!output) {
      const samplesWanted = this.#outputs.size < MOST_SAMPLED_OUTPUTS ? this.#samplesWanted : 0;
      output = { name, emit: undefined, count: 0, samplesWanted };
      this.#outputs.set(name, output);
    }
    return output;
  }

  /** Asks for the next `count` records of each output. */
  wantSamples(count: number): void {
    this.#samplesWanted = count;
    for (const output of [...this.#outputs.values()].slice(0, MOST_SAMPLED_OUTPUTS)) output.samplesWanted = count;
  }

  /** Keeps no reference to the value. */
  sample(output: Output, key: string, value: unknown, timestamp: number): void {
    output.samplesWanted--;
    if (this.#samples.length >= MOST_SAMPLES) return;
    this.#samples.push({ output: output.name, key: excerpt(key), text: textOf(value), timestamp });
  }

  takeSamples(): Sample[] {
    return this.#samples.splice(0);
  }

  snapshot(): Pick<StageHead, "output" | "produced"> {
    const produced = Object.fromEntries(Array.from(this.#outputs, ([name, { count }]) => [name, count]));
    return { output: { ...this.progress }, produced };
  }
}

/** A value that nothing reads need not be plain data, and looking at it must not stop the job. */
function textOf(value: unknown): string {
  try {
    return show(value);
  } catch {
    return "(it cannot be shown)";
  }
}
