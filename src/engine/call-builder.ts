import type { TimeDomain } from "../model/record.js";
import { type HandlerInput, REMOTE_LIMITS } from "../model/remote.js";
import type { CallItem } from "./remote-caller.js";
import type { RemoteStates } from "./remote-states.js";
import type { Schedule, Waiting } from "./schedule.js";
import type { Stamp } from "./stamp.js";

/** An unordered record takes its place in line from its arrival, so it carries its stamp apart. */
type WaitingJson = readonly [
  at: number,
  partition: string,
  position: number,
  branch: string,
  key: string,
  timestamp: number,
  valueJson: string,
  stamp?: readonly [due: number, partition: string, position: number, branch: string],
];

export function orderedEntry(key: string, valueJson: string, cause: Stamp): Waiting {
  return [cause.due, cause.partition, cause.position, cause.branch, key, cause.timestamp, valueJson];
}

/** It follows the timers that a local stage would have fired by the time it arrived, and the records before it. */
export function unorderedEntry(key: string, json: string, cause: Stamp, watermark: number, serial: number): Waiting {
  const stamp = [cause.due, cause.partition, cause.position, cause.branch];
  return [watermark, "", serial, "", key, cause.timestamp, json, stamp];
}

/**
 * Takes one call's items from a schedule. A timer or an ordered record must be its key's only item, since what it
 * does may set, or may have cleared, the key's next timer. The call ends at the first item that cannot join it.
 */
export class CallBuilder {
  readonly items: CallItem[] = [];
  records = 0;
  readonly #schedule: Schedule;
  readonly #states: RemoteStates;
  readonly #maxItems: number;
  /** Each key's first item, and whether more may follow it. */
  readonly #keys = new Map<string, { readonly watermark: number; readonly shared: boolean }>();
  #sizeBytes = 0;
  #ended = false;

  constructor(schedule: Schedule, states: RemoteStates, maxItems: number) {
    this.#schedule = schedule;
    this.#states = states;
    this.#maxItems = maxItems;
  }

  get hasRoom(): boolean {
    return !this.#ended && this.items.length < this.#maxItems && this.#sizeBytes < REMOTE_LIMITS.callBytes;
  }

  takeRecord(watermark: number): void {
    const { waiting } = this.#schedule;
    const entry = waiting.pop() as WaitingJson;
    const [, , , , key, timestamp, valueJson, stamp] = entry;
    const shared = stamp !== undefined;
    if (this.#endsAt(key, shared)) {
      waiting.push(entry);
      return;
    }
    const [due, partition, position, branch] = stamp ?? entry;
    this.records++;
    this.#sizeBytes += Buffer.byteLength(valueJson);
    this.#add(key, shared, watermark, { valueJson }, { timestamp, due, partition, position, branch });
  }

  takeTimer(domain: TimeDomain, watermark: number): void {
    const schedule = this.#schedule;
    const timer = schedule.takeTimer(domain);
    if (timer === undefined) return;
    if (this.#endsAt(schedule.timerKey, false)) {
      schedule.putBack(timer);
      return;
    }
    const cause = schedule.causeOf(timer);
    if (cause === undefined) return;
    const { tag, time } = timer;
    this.#sizeBytes += Buffer.byteLength(tag);
    this.#add(schedule.timerKey, false, watermark, { timer: { tag, time, domain } }, cause);
  }

  #endsAt(key: string, shared: boolean): boolean {
    const first = this.#keys.get(key);
    this.#ended = first !== undefined && !(first.shared && shared);
    return this.#ended;
  }

  #add(key: string, shared: boolean, watermark: number, input: Partial<HandlerInput>, cause: Stamp): void {
    let first = this.#keys.get(key);
    if (first === undefined) {
      const clock = this.#schedule.floors.clockOf(key, watermark);
      first = { watermark: Math.max(clock, this.#states.watermarkOf(key)), shared };
      this.#keys.set(key, first);
      this.#sizeBytes += Buffer.byteLength(key) + this.#states.stateOf(key).length;
    }
    const { timestamp, due, partition, position, branch } = cause;
    const { valueJson, timer } = input;
    this.items.push({ key, watermark: first.watermark, valueJson, timer, timestamp, due, partition, position, branch });
  }
}
