import { MAIN_OUTPUT } from "../model/topology.js";
import type { Progress } from "../watermark/progress.js";
import type { StageHead } from "./head.js";
import type { Emit } from "./stamp.js";

export interface Output {
  /** Undefined when nothing reads this output. */
  emit: Emit | undefined;
  count: number;
}

/** What leaves a stage: its named outputs, each counted whether or not it is read, and their common progress. */
export class StageOutputs {
  readonly progress: Progress;
  readonly main: Output;
  readonly #outputs = new Map<string, Output>();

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
      output = { emit: undefined, count: 0 };
      this.#outputs.set(name, output);
    }
    return output;
  }

  snapshot(): Pick<StageHead, "output" | "produced"> {
    const produced = Object.fromEntries(Array.from(this.#outputs, ([name, { count }]) => [name, count]));
    return { output: { ...this.progress }, produced };
  }
}
