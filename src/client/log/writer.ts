import { MAX_APPEND_RECORDS } from "../../log/limits.js";
import { MillraceError } from "../../model/errors.js";
import type { Route } from "../retry.js";
import { AppendBuilder } from "./append-builder.js";
import { AppendStream, type OutgoingAppend } from "./append-stream.js";
import type { LogName, LogReceipt, LogWriter, NewLogRecord, ProducerOptions } from "./types.js";

const FULL_REQUEST_BYTES = 512 << 10;
/** With this much unanswered, `add` asks its caller to wait. It is enough for one commit to fill while one is synced. */
const WINDOW_BYTES = 8 << 20;
/** With this many unanswered, records wait for an answer or for their request to fill up. */
const EAGER_REQUESTS = 4;

export class BatchingLogWriter<T> implements LogWriter<T> {
  committed = 0;
  duplicates = 0;
  readonly #open: AppendBuilder;
  readonly #stream: AppendStream;
  readonly #onReceipt: ((receipt: LogReceipt) => void) | undefined;
  /** One for each request that has no answer yet, oldest first. None rejects. */
  readonly #answers: Promise<void>[] = [];
  #failure: { readonly error: unknown } | undefined;
  #isScheduled = false;
  #isClosed = false;

  constructor(route: Route, log: LogName, options: ProducerOptions & { onReceipt?(receipt: LogReceipt): void }) {
    this.#open = new AppendBuilder(options);
    this.#stream = new AppendStream(route, log, options.producer);
    this.#onReceipt = options.onReceipt;
  }

  add(record: NewLogRecord<T>): boolean {
    this.#requireOpen();
    const open = this.#open;
    open.add(record);
    if (open.count === MAX_APPEND_RECORDS || open.sizeBytes >= FULL_REQUEST_BYTES) this.#send(open.take());
    else this.#sendSoon();
    return this.#stream.unansweredBytes < WINDOW_BYTES;
  }

  watermark(time: number | Date): void {
    this.#requireOpen();
    // A watermark takes effect after its request's records, so those that are added later must not join them.
    this.#send(this.#open.take(time));
  }

  async ready(): Promise<void> {
    while (this.#answers.length > 0 && this.#stream.unansweredBytes >= WINDOW_BYTES) await this.#answers[0];
    if (this.#failure) throw this.#failure.error;
  }

  async flush(): Promise<void> {
    if (this.#open.count > 0) this.#send(this.#open.take());
    await this.#answers.at(-1);
    if (this.#failure) throw this.#failure.error;
  }

  close(): Promise<void> {
    this.#isClosed = true;
    return this.flush().finally(() => this.#stream.end());
  }

  async end(): Promise<void> {
    this.#requireOpen();
    this.#send(this.#open.take(undefined, true));
    await this.close();
  }

  #requireOpen(): void {
    if (this.#failure) throw this.#failure.error;
    if (this.#isClosed) throw new MillraceError("FIX_USAGE", "the writer is closed; make another with logs.writer()");
  }

  #sendSoon(): void {
    if (this.#isScheduled) return;
    this.#isScheduled = true;
    setImmediate(() => {
      this.#isScheduled = false;
      if (this.#open.count > 0 && this.#answers.length < EAGER_REQUESTS) this.#send(this.#open.take());
    });
  }

  #send(append: OutgoingAppend): void {
    if (this.#failure) return;
    const { count } = append;
    const answer = this.#stream.send(append).then((receipt) => {
      this.committed += count;
      this.duplicates += receipt.duplicates;
      this.#onReceipt?.(receipt);
    });
    const settled = answer.catch((error: unknown) => {
      this.#failure ??= { error };
    });
    this.#answers.push(
      settled.then(() => {
        this.#answers.shift();
        if (this.#open.count > 0) this.#sendSoon();
      }),
    );
  }
}
