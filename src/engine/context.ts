import type { BroadcastTable } from "../model/broadcast.js";
import type { Context, ProduceOptions } from "../model/computation.js";
import type { Expiry, ListState, MapState, ValueState } from "../model/keyed-state.js";
import { isTime, type TimeDomain } from "../model/record.js";
import { copyValue } from "../state/codec/plain-data.js";
import { KeyList, KeyMap, KeyValue } from "../state/collections.js";
import type { KeyScope } from "../state/key-scope.js";
import type { TreeKey } from "../state/tree.js";
import type { Timers } from "../timers/timers.js";
import { ExpiryTimers, isExpiryTag } from "./expiry.js";
import { show } from "./handler-error.js";
import type { Output, StageOutputs } from "./stage-outputs.js";
import { Cause } from "./stamp.js";

/** The `ctx` of one stage on one shard. It is pointed at each cause in turn, so a call allocates nothing. */
export class HandlerContext implements Context<unknown, unknown, Record<string, unknown>> {
  watermark = 0;
  now = 0;
  readonly state: ValueState<unknown>;

  readonly cause = new Cause();
  readonly tables = new Map<string, BroadcastTable<unknown>>();
  /**
   * Flat triples of output, value and timestamp. They go downstream only once the handler has returned, so that
   * they can be undone, and so that a handler cannot catch a later stage's error.
   */
  readonly produced: unknown[] = [];
  producedLength = 0;

  readonly #scope: KeyScope;
  readonly #timers: Timers;
  readonly #outputs: StageOutputs;
  readonly #expiries: ExpiryTimers;
  readonly #maps = new Map<string, KeyMap<TreeKey, unknown>>();
  readonly #lists = new Map<string, KeyList<unknown>>();

  constructor(scope: KeyScope, timers: Timers, outputs: StageOutputs, valueExpiry: Expiry) {
    this.#scope = scope;
    this.#timers = timers;
    this.#outputs = outputs;
    this.#expiries = new ExpiryTimers(timers, this);
    this.state = new KeyValue(scope, this.#expiries, { ttl: valueExpiry.ttl, ttlDomain: valueExpiry.ttlDomain });
  }

  get key(): string {
    return this.#scope.key;
  }

  map<K extends TreeKey, V>(name: string, expiry?: Expiry): MapState<K, V> {
    const map = this.#maps.get(name) ?? remember(this.#maps, name, new KeyMap(this.#scope, this.#expiries, `m${name}`));
    map.expiry = expiry;
    return map as KeyMap<K, V>;
  }

  list<T>(name: string, expiry?: Expiry): ListState<T> {
    const list =
      this.#lists.get(name) ??
      remember(this.#lists, name, new KeyList(new KeyMap<number, unknown>(this.#scope, this.#expiries, `l${name}`)));
    list.items.expiry = expiry;
    return list as KeyList<T>;
  }

  broadcast<Row>(name: string): BroadcastTable<Row> {
    const table = this.tables.get(name);
    if (table) return table as BroadcastTable<Row>;
    const advice = "give it to a local stage with process(name, computation, { broadcast: { table: changes } })";
    throw new TypeError(`there is no broadcast table ${show(name)}; ${advice}`);
  }

  produce(value: unknown, options?: ProduceOptions): void {
    this.#produce(this.#outputs.main, value, options);
  }

  produceTo(output: string, value: unknown, options?: ProduceOptions): void {
    this.#produce(this.#outputs.named(output), value, options);
  }

  setTimer(tag: string, time: number, options?: { readonly domain?: TimeDomain }): void {
    const domain = options?.domain ?? "event";
    if (domain !== "event" && domain !== "wall") throw new TypeError(`${show(domain)} is not "event" or "wall"`);
    this.#timers.set(checkedTag(tag), checkedTime(time, "a timer's time"), domain, this.cause);
  }

  clearTimer(tag: string): void {
    this.#timers.clear(checkedTag(tag));
  }

  #produce(output: Output, value: unknown, options: ProduceOptions | undefined): void {
    this.#scope.requireEntered();
    const timestamp = checkedTime(options?.timestamp ?? this.cause.stamp.timestamp, "a timestamp");
    const unread = output.samplesWanted > 0 ? value : undefined;
    const copy = output.emit ? (options?.isFresh ? value : copyValue(value)) : unread;
    this.produced[this.producedLength++] = output;
    this.produced[this.producedLength++] = copy;
    this.produced[this.producedLength++] = timestamp;
  }
}

/** Names may be made from data, so the handles are only a bounded cache. */
function remember<T>(handles: Map<string, T>, name: string, handle: T): T {
  if (handles.size >= 1024) handles.clear();
  handles.set(name, handle);
  return handle;
}

function checkedTag(tag: string): string {
  if (typeof tag === "string" && !isExpiryTag(tag)) return tag;
  throw new TypeError(`a timer's tag must be a string that does not start with NUL, not ${show(tag)}`);
}

function checkedTime(time: number, what: string): number {
  if (isTime(time)) return time;
  throw new TypeError(`${what} must be a whole number of milliseconds in the range of a Date, not ${show(time)}`);
}
