import { MillraceError } from "../model/errors.js";
import { type OutgoingRecord, type Receipt, RequestBuilder, type SendOptions } from "./request-builder.js";
import { RequestStream } from "./request-stream.js";
import type { Route } from "./retry.js";

const FULL_REQUEST_RECORDS = 2048;
const FULL_REQUEST_BYTES = 256 << 10;
/** With this much unanswered, `add` asks its caller to wait. */
const WINDOW_BYTES = 16 << 20;
/** With this many unanswered, records wait for an answer or for their request to fill up. */
const EAGER_REQUESTS = 8;

/**
 * Streams records to one source, in order. What is added in one turn of the event loop leaves at the end of it, and
 * is sent again until the job has committed it.
 *
 * If the job refuses a record, the sender has failed for good: `receipt` says how far it came, and every method
 * throws the same `CallError`.
 *
 * @example
 * const sender = client.sender<Click>();
 * for (const click of clicks) if (!sender.add({ value: click, id: click.id })) await sender.ready();
 * const { accepted, duplicates } = await sender.close();
 */
export interface Sender<T> {
  /** What has been committed so far. It covers the first `accepted + duplicates` records that were added. */
  readonly receipt: Receipt;
  /** Without an id or a sequence, the sender makes an id. Returns false when it is time to wait for `ready`. */
  add(record: OutgoingRecord<T>): boolean;
  /** Promises that no record added from now on has an earlier time. */
  watermark(time: number | Date): void;
  /** Resolves when there is room for more. */
  ready(): Promise<void>;
  /** Resolves once all that has been added is committed. */
  flush(): Promise<Receipt>;
  /** Flushes, and ends the stream. */
  close(): Promise<Receipt>;
}

interface Waiter {
  isDone(): boolean;
  resolve(): void;
  reject(error: unknown): void;
}

export class BatchingSender<T> implements Sender<T> {
  receipt: Receipt = { accepted: 0, duplicates: 0 };
  readonly #open: RequestBuilder;
  readonly #stream: RequestStream;
  #waiters: Waiter[] = [];
  #answers = 0;
  #scheduled = false;
  #closed = false;
  #failure: { readonly error: unknown } | undefined;

  constructor(route: Route, options: SendOptions) {
    this.#open = new RequestBuilder(options);
    this.#stream = new RequestStream(route, {
      onAnswers: (count, receipt) => this.#noteAnswers(count, receipt),
      onFailure: (error) => {
        this.#failure = { error };
        for (const waiter of this.#waiters.splice(0)) waiter.reject(error);
      },
    });
  }

  add(record: OutgoingRecord<T>): boolean {
    this.#requireOpen();
    const open = this.#open;
    open.add(record);
    if (open.recordCount >= FULL_REQUEST_RECORDS || open.sizeBytes >= FULL_REQUEST_BYTES) this.#sendOpen();
    else this.#sendSoon();
    return this.#stream.unansweredBytes < WINDOW_BYTES;
  }

  watermark(time: number | Date): void {
    this.#requireOpen();
    this.#open.setWatermark(time);
    // A watermark takes effect after its request's records, so those that are added later must not join them.
    this.#sendOpen();
  }

  ready(): Promise<void> {
    return this.#until(() => this.#stream.unansweredBytes < WINDOW_BYTES);
  }

  async flush(): Promise<Receipt> {
    const answers = this.#answers + this.#stream.unansweredCount + (this.#open.isEmpty ? 0 : 1);
    await this.#until(() => this.#answers >= answers);
    return this.receipt;
  }

  async close(): Promise<Receipt> {
    this.#closed = true;
    const receipt = await this.flush();
    this.#stream.end();
    return receipt;
  }

  #requireOpen(): void {
    if (this.#failure) throw this.#failure.error;
    if (this.#closed) throw new MillraceError("FIX_USAGE", "the sender is closed; make another with client.sender()");
  }

  #sendSoon(): void {
    if (this.#scheduled) return;
    this.#scheduled = true;
    setImmediate(() => {
      this.#scheduled = false;
      if (this.#stream.unansweredCount < EAGER_REQUESTS) this.#sendOpen();
    });
  }

  #sendOpen(): void {
    if (!this.#open.isEmpty && !this.#failure) this.#stream.send(this.#open.take());
  }

  #noteAnswers(count: number, added: Receipt): void {
    const { accepted, duplicates } = this.receipt;
    this.receipt = { accepted: accepted + added.accepted, duplicates: duplicates + added.duplicates };
    this.#answers += count;
    if (!this.#open.isEmpty) this.#sendSoon();
    for (const waiter of this.#waiters.splice(0)) {
      if (waiter.isDone()) waiter.resolve();
      else this.#waiters.push(waiter);
    }
  }

  async #until(isDone: () => boolean): Promise<void> {
    if (this.#failure) throw this.#failure.error;
    if (!isDone()) await new Promise<void>((resolve, reject) => this.#waiters.push({ isDone, resolve, reject }));
  }
}
