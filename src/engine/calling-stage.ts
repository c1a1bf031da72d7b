import { invariant } from "../model/errors.js";
import type { ComputationStage as ComputationPlan } from "../model/topology.js";
import type { Table } from "../state/table.js";
import type { CallsReading } from "../vitals/shard-vitals.js";
import { advanceOutput } from "../watermark/holds.js";
import { ComputationStage } from "./computation-stage.js";
import type { StageHead } from "./head.js";
import type { Host } from "./host.js";
import type { Stamp } from "./stamp.js";
import type { Turn } from "./turn.js";

/** The cell that says how many records wait. It exists from the first record on. */
export const BACKLOG = "backlog";
const MAX_BACKLOG_RECORDS = 100_000;

/**
 * A stage whose work is done outside the turn: see `RemoteStage` and `AsyncStage`. Every record waits in the
 * schedule. A turn ends by storing calls, which are made once that turn is committed. A later turn takes the reply,
 * and forgets the call in the same commit. So a call may be made many times, and one reply takes effect.
 */
export abstract class CallingStage extends ComputationStage {
  /** The calls that are stored, and the count of the backlog. */
  protected readonly own: Table<unknown>;
  /** How many records wait in the schedule. */
  protected backlog: number;
  readonly #maxBacklog: number;
  readonly #handler: { effects(): void };

  constructor(host: Host, plan: ComputationPlan) {
    const handler = { effects(): void {} };
    super(host, plan, { processRecord: () => handler.effects(), processTimer: () => handler.effects() });
    this.#handler = handler;
    this.#maxBacklog = Math.min(MAX_BACKLOG_RECORDS, host.limits.turnUnits);
    this.own = callsTable(host, plan);
    this.backlog = (this.own.get(BACKLOG) as number | undefined) ?? 0;
    this.holds.push(() => this.earliestCallDue);
  }

  /** No work is left that could be done without further input. */
  abstract get drained(): boolean;

  /** The earliest that the result of a stored call is due, or infinity. It is asked for every record. */
  protected abstract get earliestCallDue(): number;

  /** It is drained, but user code keeps records that it may yet act on. The clock puts an end to that. */
  get lingers(): boolean {
    return false;
  }

  abstract readCalls(): CallsReading;

  /** The job is about to stop, so a call that has not begun would only be cut short. */
  windDown(): void {}

  /** Abandons the calls that are out. They are stored, so the next run makes them again. */
  abstract close(): void;

  /** The stages upstream should wait. This one must go on working, since only that can empty its backlog. */
  get full(): boolean {
    return this.backlog >= this.#maxBacklog;
  }

  absorb(): never {
    invariant(false, "nothing is combined on the way to a stage that makes calls");
  }

  override seal(turn: Turn): StageHead {
    const stored = this.own.get(BACKLOG);
    if ((this.received > 0 || stored !== undefined) && stored !== this.backlog) this.own.set(BACKLOG, this.backlog);
    return super.seal(turn);
  }

  /** A stage that waits for a reply is not idle: its reader would go on, and the result be late for being slow. */
  protected advanceOutput(): void {
    const { progress } = this.outputs;
    advanceOutput(progress, this.schedule.input, this.holds);
    if (!this.drained) progress.idle = false;
  }

  /** Runs `effects` in a handler's place, so that what it produces or throws takes the very path of a local one's. */
  protected replay(call: "record" | "timer", key: string, input: unknown, cause: Stamp, effects: () => void): void {
    this.#handler.effects = effects;
    this.calls.run(call, key, input, cause);
  }

  /** Makes a dead letter of a record, or stops the run. */
  protected failRecord(key: string, value: unknown, cause: Stamp, error: unknown): void {
    this.replay("record", key, { value, timestamp: cause.timestamp }, cause, () => {
      throw error;
    });
  }
}

export function callsTable({ cache }: Host, plan: ComputationPlan): Table<unknown> {
  return cache.table(`${plan.name}/calls`);
}
