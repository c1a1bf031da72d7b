import { MillraceError } from "../model/errors.js";
import { REMOTE_LIMITS, type RemoteService } from "../model/remote.js";
import { type ComputationStage as ComputationPlan, DEAD_LETTERS_OUTPUT } from "../model/topology.js";
import type { KeyRow } from "../state/key-scope.js";
import type { Table } from "../state/table.js";
import type { CallsReading } from "../vitals/shard-vitals.js";
import { ENDED, mergeProgress } from "../watermark/progress.js";
import { CallBuilder, orderedEntry, unorderedEntry } from "./call-builder.js";
import { BACKLOG, CallingStage, callsTable } from "./calling-stage.js";
import { type StageHead, stageHead } from "./head.js";
import type { Host } from "./host.js";
import { type Answer, type CallItem, RemoteCaller } from "./remote-caller.js";
import { type Effects, readReply } from "./remote-reply.js";
import { RemoteStates } from "./remote-states.js";
import type { Emit, Stamp } from "./stamp.js";
import type { Turn } from "./turn.js";

/** The cell with the items of the call that is out. */
export const CALL = "call";

/**
 * A computation whose handlers run in another process. What the schedule has released goes into one call. Until that
 * is answered nothing else is released, so the state that was sent stays current.
 */
export class RemoteStage extends CallingStage {
  readonly #service: RemoteService;
  readonly #ordered: boolean;
  readonly #states: RemoteStates;
  readonly #caller: RemoteCaller;
  #call: readonly CallItem[] = [];
  #callDue = ENDED;
  #callSent = false;
  #wallTimersFirst = false;

  constructor(host: Host, plan: ComputationPlan, service: RemoteService) {
    super(host, plan);
    this.#service = service;
    this.#ordered = plan.computation.ordered === true;
    this.#states = new RemoteStates(host.cache, plan.name);
    this.#noteCall((this.own.get(CALL) as CallItem[] | undefined) ?? []);
    const discardsTimersAtEnd = plan.computation.timersAtEnd === "discard";
    this.#caller = new RemoteCaller(host, service, { stage: plan.name, ordered: this.#ordered, discardsTimersAtEnd });
  }

  /** Never for records that wait for the watermark, which only input can move. */
  override get full(): boolean {
    return super.full && (!this.drained || this.schedule.nextReleased() !== ENDED);
  }

  get drained(): boolean {
    return this.#call.length === 0;
  }

  protected get earliestCallDue(): number {
    return this.#callDue;
  }

  readonly receive: Emit = (key, value, stamp) => {
    const { input, waiting, floors, serialBase } = this.schedule;
    const cause = this.schedule.admit(stamp, key);
    this.received++;
    const json = this.#sendableJson(key, value, cause);
    if (json === undefined) return;
    this.backlog++;
    if (this.#ordered) waiting.push(orderedEntry(key, json, cause));
    else
      waiting.push(unorderedEntry(key, json, cause, floors.inputOf(key, input.watermark), serialBase + this.received));
  };

  advance(): void {
    const { schedule } = this;
    const { input } = schedule;
    mergeProgress(input, this.inputs);
    schedule.arrivesInOrder = !this.#ordered || (input.sole && this.singleFeeder);
    const answer = this.#caller.takeAnswer();
    if (answer) this.#apply(answer);
    if (this.drained)
      this.ctx.watermark = Math.max(this.ctx.watermark, Math.min(schedule.nextReleased(), input.watermark));
    this.advanceOutput();
  }

  override get nextWallTime(): number {
    return this.drained ? super.nextWallTime : ENDED;
  }

  endTurn(): void {
    if (!this.drained) return;
    const call = new CallBuilder(this.schedule, this.#states, this.#caller.maxInputs);
    const mayTake = (): boolean => call.hasRoom && !this.budget.exhausted;
    if (this.#wallTimersFirst) this.#takeWallTimers(call, mayTake);
    this.#takeReleased(call, mayTake);
    this.#takeWallTimers(call, mayTake);
    if (call.items.length === 0) return;
    // Either kind could fill every call, so they take turns to go first.
    this.#wallTimersFirst = !this.#wallTimersFirst;
    this.backlog -= call.records;
    this.#storeCall(call.items);
  }

  get keys(): Table<KeyRow> {
    return this.#states.table as Table<KeyRow>;
  }

  view(key: string): unknown {
    return this.#states.view(key, this.#service);
  }

  override seal(turn: Turn): StageHead {
    if (!this.drained && !this.#callSent) {
      const items = this.#call;
      const states = new Map(items.map(({ key }) => [key, this.#states.stateOf(key)]));
      this.#callSent = true;
      turn.afterCommit.push(() => this.#caller.send({ items, states }));
    }
    return super.seal(turn);
  }

  readCalls(): CallsReading {
    const oldest = this.#caller.outstanding;
    return { outstanding: oldest ? 1 : 0, waiting: this.backlog, oldest };
  }

  close(): void {
    this.#caller.close();
  }

  /** A record that cannot be sent fails as if its handler had thrown. */
  #sendableJson(key: string, value: unknown, cause: Stamp): string | undefined {
    try {
      if (!key.isWellFormed()) throw new TypeError("its key has a lone surrogate, which cannot be sent to a service");
      const json = this.#service.toJson(value);
      const sizeBytes = Buffer.byteLength(json) + Buffer.byteLength(key);
      if (sizeBytes <= REMOTE_LIMITS.inputBytes) return json;
      throw new RangeError(
        `it has ${sizeBytes} bytes as JSON, and a service is sent at most ${REMOTE_LIMITS.inputBytes}`,
      );
    } catch (error) {
      this.failRecord(key, value, cause, error);
      return undefined;
    }
  }

  #takeReleased(call: CallBuilder, mayTake: () => boolean): void {
    const { schedule } = this;
    for (let next = schedule.nextReleased(); next !== ENDED && mayTake(); next = schedule.nextReleased()) {
      const watermark = Math.max(next, this.ctx.watermark);
      this.budget.spent++;
      if (schedule.timerIsNext) call.takeTimer("event", watermark);
      else call.takeRecord(watermark);
    }
  }

  #takeWallTimers(call: CallBuilder, mayTake: () => boolean): void {
    while (this.nextWallTime <= this.budget.now && mayTake()) {
      this.budget.spent++;
      call.takeTimer("wall", this.ctx.watermark);
    }
  }

  #storeCall(items: readonly CallItem[]): void {
    this.own.set(CALL, items.length > 0 ? items : undefined);
    this.#noteCall(items);
  }

  #noteCall(items: readonly CallItem[]): void {
    this.#call = items;
    this.#callDue = items.reduce((earliest, { due }) => Math.min(earliest, due), ENDED);
    this.#callSent = false;
  }

  /** Each item's effects are replayed through `ctx`, so they take the very path of a local handler's. */
  #apply(answer: Answer): void {
    const keys = readReply(answer, this.#service, this.#caller.subject);
    const succeeded = new Set<string>();
    let effects: Effects;
    const replayEffects = (): void => this.#replayEffects(effects);
    for (const item of this.#call.slice(0, answer.count)) {
      const { key, timer, timestamp } = item;
      effects = keys.get(key)!.effects.pop()!;
      if (!effects.error) succeeded.add(key);
      // Only a dead letter or an error's message needs the value again.
      const value = effects.error && !timer ? this.#service.fromJson(item.valueJson!) : undefined;
      this.replay(timer ? "timer" : "record", key, timer ?? { value, timestamp }, item, replayEffects);
      this.budget.spent++;
    }
    for (const [key, result] of keys) {
      this.scope.enter(key);
      this.#states.update(result, !succeeded.has(key), this.schedule.timers.firstTag() !== undefined);
      this.scope.leave();
    }
    this.#storeCall(this.#call.slice(answer.count));
  }

  #replayEffects({ outputs, timers, error }: Effects): void {
    const { ctx, schedule } = this;
    if (error) {
      // Another language's stack has no frames that could be picked out of `stack`, so a failed run tells all of it.
      const stops = !this.outputs.named(DEAD_LETTERS_OUTPUT).emit;
      const message = stops ? `${error.message}\n${error.stack}`.trimEnd() : error.message;
      throw Object.assign(new Error(message), { stack: stops ? message.split("\n", 1)[0] : error.stack });
    }
    for (const { tag, time, domain, clear } of timers) {
      if (clear) schedule.timers.clear(tag);
      else schedule.timers.set(tag, time, domain, ctx.cause);
    }
    for (const output of outputs) ctx.produceTo(output.output, output.value, output);
  }
}

/** Local and remote stages store their keys differently, so one would silently start from nothing after the other. */
export function checkPlaceOfHandlers(host: Host, plan: ComputationPlan, isRemote: boolean): void {
  if (stageHead(host.head, plan.name).received === 0) return;
  if ((callsTable(host, plan).peek(BACKLOG) !== undefined) === isRemote) return;
  const [was, is] = isRemote ? ["local", "remote"] : ["remote", "local"];
  const problem = `stage ${JSON.stringify(plan.name)} has the state of a ${was} computation, and is now ${is}`;
  throw new MillraceError("USE_OTHER_STATE", `${problem}; change it back, or use a new state folder`);
}
