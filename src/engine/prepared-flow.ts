import { type Emit, Stamp } from "./stamp.js";

/** Where a record's stateless steps led: flat quadruples of hop, key, value and branch. */
type Deliveries = unknown[];

/**
 * A source's stateless steps, run apart from the stages that follow them. Steps change no state, so a source with
 * a sender to answer can run them first, and refuse a record on which one throws without stopping the job.
 */
export class PreparedFlow {
  readonly #run: Emit;
  readonly #stamp = new Stamp();
  #deliveries: Deliveries = [];

  /** `compile` builds the flow, with `defer` put around each of its hops. */
  constructor(compile: (defer: (hop: Emit) => Emit) => Emit) {
    this.#run = compile((hop) => (key, value, { branch }) => {
      if (this.#deliveries.length === 0) this.#deliveries = [hop, key, value, branch];
      else this.#deliveries.push(hop, key, value, branch);
    });
  }

  prepare(value: unknown): Deliveries {
    this.#deliveries = [];
    this.#stamp.branch = "";
    this.#run("", value, this.#stamp);
    return this.#deliveries;
  }
}

/** Takes what `prepare` returned. */
export const deliverPrepared: Emit = (_key, prepared, stamp) => {
  const deliveries = prepared as Deliveries;
  for (let i = 0; i < deliveries.length; i += 4) {
    stamp.branch = deliveries[i + 3] as string;
    (deliveries[i] as Emit)(deliveries[i + 1] as string, deliveries[i + 2], stamp);
  }
  stamp.branch = "";
};
