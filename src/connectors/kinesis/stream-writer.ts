import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../../model/errors.js";
import type { Batch, Destination, Refusal } from "../kit/sink-destination.js";
import { entryOf, type Spelling, sizeOf } from "./entry.js";
import type { Entry, KinesisStream } from "./stream.js";

/** The service's limits for one request. A larger record, where the stream allows one, goes alone. */
const REQUEST = { records: 500, bytes: 5 << 20 };
const REQUESTS_AT_ONCE = 4;
/** A shard's allowance is per second, so there is no use in coming back much sooner. */
const THROTTLED_PAUSE_MS = 200;
/** So many rounds in which nothing is taken are reported as an outage. */
const MOST_FRUITLESS_ROUNDS = 5;
/** So that ids sort in the order of their records. */
const INDEX_DIGITS = 6;

/** Sends each batch until the stream has taken all of it. Only what has not been acknowledged is sent again. */
export class StreamWriter<T> implements Destination {
  readonly #stream: KinesisStream;
  readonly #writerId: string;
  readonly #spelling: Spelling<T>;
  #recordLimitBytes: number | undefined;
  /** What is left of a batch. It outlasts a failed attempt. */
  #unsent: { readonly batchId: number; readonly entries: Set<Entry> } | undefined;

  constructor(stream: KinesisStream, writerId: string, spelling: Spelling<T>) {
    this.#stream = stream;
    this.#writerId = writerId;
    this.#spelling = spelling;
  }

  async connect(): Promise<void> {
    this.#recordLimitBytes ??= (await this.#stream.describe()).recordLimitBytes;
  }

  async commit(batch: Batch): Promise<void> {
    if (this.#unsent?.batchId !== batch.id) this.#unsent = { batchId: batch.id, entries: await this.#entriesOf(batch) };
    const { entries } = this.#unsent;
    for (let fruitless = 0; entries.size > 0; ) {
      const before = entries.size;
      const rounds = await Promise.allSettled(firstRequests(entries).map((request) => this.#send(request, entries)));
      for (const round of rounds) if (round.status === "rejected") throw round.reason;
      const reason = rounds.map((round) => round.status === "fulfilled" && round.value).find(Boolean);
      fruitless = entries.size < before ? 0 : fruitless + 1;
      if (fruitless === MOST_FRUITLESS_ROUNDS) throw new Error(`${this.#stream.label} takes no records (${reason})`);
      if (reason) await sleep(THROTTLED_PAUSE_MS * (0.5 + Math.random()), undefined, { signal: batch.signal });
    }
  }

  close(): void {
    this.#stream.close();
  }

  /** Returns why a record was not taken, if any was not. */
  async #send(request: readonly Entry[], unsent: Set<Entry>): Promise<string | undefined> {
    const failures = await this.#stream.put(request);
    for (const [index, entry] of request.entries()) if (failures[index] === undefined) unsent.delete(entry);
    return failures.find(Boolean);
  }

  async #entriesOf({ id, content, refused, refuse }: Batch): Promise<Set<Entry>> {
    const entries = new Set<Entry>();
    const refusals: Refusal[] = [];
    const { keys } = content.stamps();
    for (const [index, value] of content.values<T>().entries()) {
      if (refused.has(index)) continue;
      try {
        const recordId = `${this.#writerId}-${id}-${String(index).padStart(INDEX_DIGITS, "0")}`;
        entries.add(this.#checked(entryOf(value, keys[index]!, recordId, this.#spelling)));
      } catch (error) {
        refusals.push({ index, value, error: messageOf(error) });
      }
    }
    if (refusals.length > 0) await refuse(refusals);
    return entries;
  }

  #checked(entry: Entry): Entry {
    if (sizeOf(entry) <= this.#recordLimitBytes!) return entry;
    throw new Error(`it has ${sizeOf(entry)} bytes, and ${this.#stream.label} takes up to ${this.#recordLimitBytes}`);
  }
}

/** The oldest entries, in as many requests as go out at once. */
function firstRequests(entries: Iterable<Entry>): Entry[][] {
  const requests: Entry[][] = [];
  let roomBytes = 0;
  for (const entry of entries) {
    if (sizeOf(entry) > roomBytes || requests.at(-1)!.length === REQUEST.records) {
      if (requests.length === REQUESTS_AT_ONCE) break;
      requests.push([]);
      roomBytes = REQUEST.bytes;
    }
    requests.at(-1)!.push(entry);
    roomBytes -= sizeOf(entry);
  }
  return requests;
}
