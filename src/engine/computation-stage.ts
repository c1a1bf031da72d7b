import type { AnyComputation, ComputationStage as ComputationPlan } from "../model/topology.js";
import { type KeyRow, KeyScope } from "../state/key-scope.js";
import type { Table } from "../state/table.js";
import type { Hold } from "../watermark/holds.js";
import { ENDED, type Progress } from "../watermark/progress.js";
import { BroadcastInput } from "./broadcast-input.js";
import type { Budget } from "./budget.js";
import type { BundleTarget } from "./bundle.js";
import { HandlerContext } from "./context.js";
import { HandlerCalls } from "./handler-calls.js";
import { type StageHead, stageHead } from "./head.js";
import type { Host } from "./host.js";
import type { KeyCensus } from "./monitor/key-census.js";
import { contentsOf, type KeyContents } from "./monitor/key-details.js";
import type { Partials } from "./partials.js";
import { Schedule } from "./schedule.js";
import { StageOutputs } from "./stage-outputs.js";
import type { Emit } from "./stamp.js";
import type { Turn } from "./turn.js";

/** One shard's part of a computation, wherever its handlers run: see `LocalStage` and `CallingStage`. */
export abstract class ComputationStage implements BundleTarget {
  readonly name: string;
  readonly outputs: StageOutputs;
  /** The progress of each stream that feeds this stage, on each shard. */
  readonly inputs: Progress[] = [];
  /** True when one stage feeds this one, so that its `sole` speaks for all the input. */
  singleFeeder = false;
  readonly tables = new Map<string, BroadcastInput>();
  protected readonly budget: Budget;
  protected readonly scope: KeyScope;
  protected readonly schedule: Schedule;
  /** Between handlers, its watermark is how far the stage has got with its schedule. */
  protected readonly ctx: HandlerContext;
  protected readonly calls: HandlerCalls;
  protected readonly holds: Hold[] = [
    () => this.schedule.waiting.nextTime,
    () => this.schedule.nextTimer("event") - 1,
    // Wall timers hold nothing while the input runs, but the end must wait for them.
    () => (this.#endsWithWallTimers ? this.outputs.progress.watermark : ENDED),
  ];
  protected received: number;
  readonly #head: StageHead;

  constructor(host: Host, plan: ComputationPlan, handlers: AnyComputation) {
    const { cache } = host;
    const head = stageHead(host.head, plan.name);
    this.#head = head;
    this.name = plan.name;
    this.outputs = new StageOutputs(head);
    this.budget = host.budget;
    this.received = head.received;
    this.scope = new KeyScope(cache, plan.name);
    this.schedule = new Schedule(host, plan, head, this.scope, this.outputs);
    this.ctx = new HandlerContext(this.scope, this.schedule.timers, this.outputs, handlers);
    this.ctx.watermark = head.clock;
    const parts = { cache, scope: this.scope, ctx: this.ctx, outputs: this.outputs, budget: this.budget };
    this.calls = new HandlerCalls(plan.name, handlers, {
      ...parts,
      floors: this.schedule.floors,
      sampler: host.sampler,
    });
    for (const name of Object.keys(plan.broadcast ?? {})) {
      const table = new BroadcastInput(name, {
        ...parts,
        name: plan.name,
        ordered: !!handlers.ordered,
        schedule: this.schedule,
      });
      this.tables.set(name, table);
      this.ctx.tables.set(name, table.rows.view);
    }
  }

  abstract readonly receive: Emit;

  abstract absorb(partials: Partials): void;

  /** Takes note of the inputs' progress, does the work that is ready, and moves the output's watermark. */
  abstract advance(): void;

  /** Does the work that waits for the end of a turn, as far as the budget goes. */
  abstract endTurn(): void;

  /** The table that has a cell for each key with something to show. */
  abstract get keys(): Table<KeyRow>;

  /** A copy of what the computation shows of a key's state. */
  abstract view(key: string): unknown;

  /** `view`, with the key's collections and timers, as text. */
  contents(key: string): KeyContents {
    return contentsOf(key, this.view(key), this.scope, this.schedule.timers);
  }

  get census(): KeyCensus {
    return this.schedule.census;
  }

  /** The event time at which a timer next fires, or a window closes. */
  get nextTimer(): number {
    return this.schedule.nextTimer("event");
  }

  get nextRecordDue(): number {
    return this.schedule.waiting.nextTime;
  }

  /** When a wall timer is next due. At the end of the input, wall timers do not wait. */
  get nextWallTime(): number {
    return this.#endsWithWallTimers ? this.budget.now : this.schedule.nextTimer("wall");
  }

  seal(_turn: Turn): StageHead {
    const { input, floors, droppedTimers, tableChanges } = this.schedule;
    this.schedule.flush();
    floors.dropPassed(input.watermark, this.ctx.watermark);
    const times = { input: input.watermark, clock: this.ctx.watermark, floors: floors.all };
    return {
      ...this.#head,
      ...times,
      received: this.received,
      droppedTimers,
      tableChanges,
      ...this.outputs.snapshot(),
    };
  }

  /** The input has ended, every record has been run, and wall timers are left. */
  get #endsWithWallTimers(): boolean {
    return this.ctx.watermark === ENDED && this.schedule.nextTimer("wall") !== ENDED;
  }
}
