import type { AsyncCall } from "../model/async-call.js";
import { type ComputationStage as ComputationPlan, DEAD_LETTERS_OUTPUT } from "../model/topology.js";
import type { KeyRow } from "../state/key-scope.js";
import type { Table } from "../state/table.js";
import type { CallsReading } from "../vitals/shard-vitals.js";
import { ENDED, mergeProgress } from "../watermark/progress.js";
import { AsyncCaller, describeError, type Failure, type Outcome, type Request } from "./async-caller.js";
import { CallingStage } from "./calling-stage.js";
import type { StageHead } from "./head.js";
import type { Host } from "./host.js";
import { IdempotencyKeys } from "./idempotency-keys.js";
import type { Emit, Stamp } from "./stamp.js";
import type { Turn } from "./turn.js";

/** Calls are stored ahead of the `concurrency`, so that a place that comes free need not wait for a commit. */
const MAX_CALLS_AHEAD = 1000;
const MAX_BYTES_AHEAD = 1 << 20;
/** A call is stored in the cell that its slot names. This one says how many slots there have been. */
export const SLOT_COUNT = "slots";

type Entry = readonly [
  due: number,
  partition: string,
  position: number,
  branch: string,
  key: string,
  timestamp: number,
  value: unknown,
  idempotencyKey: string,
  sizeBytes: number,
];

interface StoredCall extends Request, Readonly<Stamp> {
  readonly slot: string;
  readonly sizeBytes: number;
}

/**
 * `mapAsync`. Records wait for room and not for the watermark, and the one that is due first goes first. A result
 * goes on as soon as it comes, with its record's stamp, which is all that the stages downstream go by.
 */
export class AsyncStage extends CallingStage {
  readonly #concurrency: number;
  readonly #idempotencyKeys: IdempotencyKeys;
  readonly #caller: AsyncCaller<StoredCall>;
  readonly #shard: string;
  readonly #stored = new Set<StoredCall>();
  readonly #freeSlots: string[] = [];
  #uncommitted: StoredCall[] = [];
  #storedBytes = 0;
  #earliestDue = ENDED;

  constructor(host: Host, plan: ComputationPlan, call: AsyncCall) {
    super(host, plan);
    this.#concurrency = call.concurrency;
    this.#idempotencyKeys = new IdempotencyKeys(host.identity.job, plan.name);
    this.#caller = new AsyncCaller(host, plan.name, call, () => this.outputs.main.emit !== undefined);
    this.#shard = host.name;
    const slotCount = (this.own.get(SLOT_COUNT) as number | undefined) ?? 0;
    for (let index = 0; index < slotCount; index++) {
      const slot = String(index);
      const entry = this.own.get(slot) as Entry | undefined;
      if (entry) this.#noteStored(slot, entry);
      else this.#freeSlots.push(slot);
    }
    this.#uncommitted.sort((a, b) => a.due - b.due || a.position - b.position);
  }

  get drained(): boolean {
    return this.#stored.size === 0 && this.backlog === 0;
  }

  protected get earliestCallDue(): number {
    return this.#earliestDue;
  }

  readonly receive: Emit = (key, value, stamp) => {
    const { due, partition, position, branch, timestamp } = this.schedule.admit(stamp, key);
    // Only a record that was under way when an upgrade added this stage has no origin.
    const origin = partition === "" ? { ...stamp, partition: this.#shard, position: this.received } : stamp;
    const idempotencyKey = this.#idempotencyKeys.of(key, value, origin);
    const { sizeBytes } = this.#idempotencyKeys;
    const entry: Entry = [due, partition, position, branch, key, timestamp, value, idempotencyKey, sizeBytes];
    this.schedule.waiting.push(entry);
    this.received++;
    this.backlog++;
  };

  advance(): void {
    const { input } = this.schedule;
    mergeProgress(input, this.inputs);
    this.ctx.watermark = input.watermark;
    const outcomes = this.#caller.takeOutcomes();
    if (outcomes) this.#apply(outcomes);
    this.advanceOutput();
  }

  /** What is stored is bounded, so this needs no budget. */
  endTurn(): void {
    while (this.backlog > 0 && this.#hasRoom) {
      const entry = this.schedule.waiting.pop() as Entry;
      const slot = this.#freeSlots.pop() ?? this.#newSlot();
      this.backlog--;
      this.own.set(slot, entry);
      this.#noteStored(slot, entry);
    }
  }

  get keys(): Table<KeyRow> {
    return this.scope.keys;
  }

  view(): undefined {
    return undefined;
  }

  override seal(turn: Turn): StageHead {
    const calls = this.#uncommitted;
    if (calls.length > 0) {
      this.#uncommitted = [];
      turn.afterCommit.push(() => this.#caller.add(calls));
    }
    return super.seal(turn);
  }

  readCalls(): CallsReading {
    const { outstanding, oldest } = this.#caller;
    return { outstanding, oldest, waiting: this.backlog + this.#stored.size - outstanding };
  }

  override windDown(): void {
    this.#caller.beginNoMore();
  }

  close(): void {
    this.#caller.close();
  }

  get #hasRoom(): boolean {
    const ahead = this.#stored.size - this.#concurrency;
    if (ahead < 0) return true;
    const bytesAhead = (this.#storedBytes * ahead) / this.#stored.size;
    return ahead < MAX_CALLS_AHEAD + this.#concurrency && bytesAhead < MAX_BYTES_AHEAD;
  }

  /** Precondition: no slot is free. */
  #newSlot(): string {
    this.own.set(SLOT_COUNT, this.#stored.size + 1);
    return String(this.#stored.size);
  }

  #noteStored(slot: string, entry: Entry): void {
    const [due, partition, position, branch, key, timestamp, value, idempotencyKey, sizeBytes] = entry;
    const call = { slot, sizeBytes, key, value, idempotencyKey, timestamp, due, partition, position, branch };
    this.#stored.add(call);
    this.#uncommitted.push(call);
    this.#storedBytes += sizeBytes;
    if (due < this.#earliestDue) this.#earliestDue = due;
  }

  #apply(outcomes: readonly Outcome<StoredCall>[]): void {
    let wasEarliest = false;
    for (const { request: call, result, failure } of outcomes) {
      if (failure) this.failRecord(call.key, call.value, call, this.#errorOf(failure));
      else this.replay("record", call.key, NO_RECORD, call, () => this.ctx.produce(result));
      this.own.set(call.slot, undefined);
      this.#freeSlots.push(call.slot);
      this.#stored.delete(call);
      this.#storedBytes -= call.sizeBytes;
      this.budget.spent++;
      wasEarliest ||= call.due === this.#earliestDue;
    }
    if (!wasEarliest) return;
    this.#earliestDue = ENDED;
    for (const { due } of this.#stored) if (due < this.#earliestDue) this.#earliestDue = due;
  }

  /** A plain error, since even one of ours that comes from a call is that record's failure, and not the job's. */
  #errorOf({ error, attempts }: Failure): Error {
    const tried = attempts === 1 ? "1 attempt" : `${attempts} attempts`;
    const wayOut = "running the job again repeats the call, and reading .deadLetters sets such records aside";
    const stops = !this.outputs.named(DEAD_LETTERS_OUTPUT).emit;
    const message = stops ? `${describeError(error)} (${tried}; ${wayOut})` : describeError(error);
    return Object.assign(new Error(message, { cause: error }), {
      stack: error instanceof Error ? error.stack : undefined,
    });
  }
}

/** Producing a result cannot fail, so no dead letter or message will ask what its record was. */
const NO_RECORD = {};
