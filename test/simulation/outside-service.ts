import type { AsyncCall, AsyncComputation, CallContext } from "../../src/model/async-call.js";
import type { Life } from "./life.js";
import type { Monitor } from "./monitor.js";
import type { Wires } from "./network.js";

/** Short enough that some replies come after their attempt has been given up. */
const TIMEOUT_LATENCIES = 20;

class Outage extends Error {}

/** What one shard's mapAsync stage calls. It outlives the shard's processes, and checks what it is asked. */
export class OutsideService {
  readonly #stage: string;
  readonly #monitor: Monitor;
  readonly #wires: Wires;
  readonly #idempotencyKeys = new Set<string>();

  constructor(stage: string, monitor: Monitor, wires: Wires) {
    this.#stage = stage;
    this.#monitor = monitor;
    this.#wires = wires;
  }

  /** The stage as one process has it: its function runs in simulated time, and shares the network's weather. */
  connect(life: Life, computation: AsyncComputation): AsyncComputation {
    const { asyncCall: call } = computation;
    const underWay = new Set<AbortSignal>();
    const run = (value: unknown, context: CallContext): Promise<unknown> => {
      if (!life.act()) return new Promise(() => {});
      this.#checkCommitted(life, context);
      for (const signal of underWay) if (signal.aborted) underWay.delete(signal);
      if (underWay.size >= call.concurrency) this.#monitor.broken(8, life.shard, "made too many calls at once");
      if (this.#isUnlucky(life, "call throws at once")) throw new Outage("no socket");
      underWay.add(context.signal);
      if (underWay.size === call.concurrency) life.world.count("concurrency is used up");
      return this.#answer(life, call, value, context).finally(() => underWay.delete(context.signal));
    };
    const timeoutMs = Math.ceil(TIMEOUT_LATENCIES * this.#wires.weather.latencyMs);
    const isWeather = (error: unknown): boolean => error instanceof Outage || (error as Error).name === "TimeoutError";
    const retryIf = (error: unknown): unknown => isWeather(error) || call.retryIf(error);
    return { ...computation, asyncCall: { ...call, run, retryIf, timeoutMs, retryDelayMs: 1, maxRetryDelayMs: 40 } };
  }

  /** It heeds no signal. */
  async #answer(life: Life, call: AsyncCall, value: unknown, context: CallContext): Promise<unknown> {
    const { latencyMs } = this.#wires.weather;
    await life.wait(latencyMs);
    if (this.#isUnlucky(life, "call fails")) throw new Outage("unavailable");
    const result = await call.run(value, context);
    await life.wait(latencyMs);
    if (this.#isUnlucky(life, "reply is lost")) await new Promise(() => {});
    if (context.signal.aborted) life.world.count("reply comes too late");
    return result;
  }

  #isUnlucky({ world }: Life, trouble: string): boolean {
    const strikes = world.random.chance(this.#wires.weather.replyDropChance / 2);
    if (strikes) world.count(trouble);
    return strikes;
  }

  #checkCommitted({ world, shard }: Life, { idempotencyKey, attempt }: CallContext): void {
    world.trace?.(shard, `makes attempt ${attempt} of call ${idempotencyKey} of ${this.#stage}`);
    if (attempt === 1 && this.#idempotencyKeys.has(idempotencyKey)) world.count("call is repeated after a restart");
    this.#idempotencyKeys.add(idempotencyKey);
    const { serialBase } = this.#monitor.inherited(shard, this.#stage);
    if (this.#idempotencyKeys.size <= serialBase + this.#monitor.syncedRecords(shard, this.#stage)) return;
    this.#monitor.broken(1, shard, `made a call of ${this.#stage} for a record that is not synced`);
  }
}
