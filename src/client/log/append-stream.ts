import { randomBytes } from "node:crypto";
import type { ClientDuplexStream } from "@grpc/grpc-js";
import { millrace } from "../../generated/log.js";
import { TEMPORARY_MARK } from "../../log/limits.js";
import { endingOf } from "../../rpc/connector-owner.js";
import { LOG_METHODS, numberOf } from "../../rpc/log/protocol.js";
import { closedError, Retry, type Route } from "../retry.js";
import { addressOf, callLog } from "./calls.js";
import type { LogName, LogReceipt } from "./types.js";

const { AppendRequest } = millrace.v1;

/** Fewer than the server remembers answers for. */
const MAX_SENT_REQUESTS = 64;
/** What a request counts for beside its records, so that empty ones are bounded too. */
const REQUEST_BYTES = 1 << 10;
/** It ends a request, and is cut off for a retry. */
const FIRST_ATTEMPT = AppendRequest.encode({ firstAttempt: true }).finish();

export interface OutgoingAppend {
  /** They are copied before `send` returns. */
  readonly records: Uint8Array;
  readonly count: number;
  /** By default the producer goes on where it stood. */
  readonly sequence: number | undefined;
  readonly watermarkMs: number | undefined;
  readonly end: boolean;
}

interface Request {
  readonly append: Omit<OutgoingAppend, "records">;
  readonly sizeBytes: number;
  /** Only the records, until the server has said where the producer stands. */
  bytes: Uint8Array;
  /** What to send after the first attempt. */
  retryBytes: Uint8Array;
  resolve(receipt: LogReceipt): void;
  reject(error: unknown): void;
}

/** Delivers one producer's appends to one log, in order. When a call breaks, it sends again all that have no answer. */
export class AppendStream {
  unansweredBytes = 0;
  /** Final: nothing more is sent. */
  failure: { readonly error: unknown } | undefined;
  readonly #route: Route;
  readonly #producer: string;
  #log: { readonly log: string; readonly logId: string };
  #nextSequence: number | undefined;
  readonly #unanswered: Request[] = [];
  /** How many of them, from the oldest, have been written to the call. */
  #sent = 0;
  #call: ClientDuplexStream<Uint8Array, millrace.v1.AppendResponse> | undefined;
  #isDelivering = false;
  #isEnding = false;

  constructor(route: Route, log: LogName, producer: string = TEMPORARY_MARK + randomBytes(12).toString("base64url")) {
    this.#route = route;
    this.#log = addressOf(log);
    this.#producer = producer;
  }

  get unansweredCount(): number {
    return this.#unanswered.length;
  }

  send({ records, ...append }: OutgoingAppend): Promise<LogReceipt> {
    if (this.failure) return Promise.reject(this.failure.error);
    return new Promise((resolve, reject) => {
      const sizeBytes = records.length + REQUEST_BYTES;
      const request = { append, sizeBytes, bytes: records, retryBytes: records, resolve, reject };
      if (this.#nextSequence === undefined) request.bytes = Buffer.from(records);
      else this.#number(request);
      this.#unanswered.push(request);
      this.unansweredBytes += sizeBytes;
      if (this.#isDelivering) this.#write();
      else this.#deliver().catch((error: unknown) => this.#fail(error));
    });
  }

  /** Ends the call once every request has its answer. */
  end(): void {
    this.#isEnding = true;
    this.#write();
  }

  async #deliver(): Promise<void> {
    this.#isDelivering = true;
    if (this.#nextSequence === undefined) await this.#introduce();
    while (this.#unanswered.length > 0) {
      await this.#stream(await new Retry(this.#route).address());
      // grpc-js discards the answers that are unread when a stream fails, so its status may be about a later request.
      // A call of its own shows whether the oldest is refused, and waits for the server to be back.
      const [oldest] = this.#unanswered;
      if (oldest) this.#answer(await callLog(this.#route, LOG_METHODS.append, oldest.retryBytes));
    }
    this.#isDelivering = false;
  }

  /** Learns the log's id before any record is sent, so that no retry can reach another log of the same name. */
  async #introduce(): Promise<void> {
    const empty = AppendRequest.encode({ ...this.#log, producer: this.#producer }).finish();
    const { logId, nextSequence } = await callLog(this.#route, LOG_METHODS.append, empty);
    this.#log = { ...this.#log, logId };
    this.#nextSequence = Number(nextSequence);
    for (const request of this.#unanswered) this.#number(request);
  }

  #number(request: Request): void {
    const { count, watermarkMs, end, sequence = this.#nextSequence! } = request.append;
    this.#nextSequence = Math.max(this.#nextSequence!, sequence + count);
    const fields = AppendRequest.encode({ ...this.#log, producer: this.#producer, sequence, watermarkMs, end });
    const bytes = Buffer.concat([request.bytes, fields.finish(), FIRST_ATTEMPT]);
    request.retryBytes = bytes.subarray(0, -FIRST_ATTEMPT.length);
    request.bytes = request.append.sequence === undefined ? bytes : request.retryBytes;
  }

  async #stream(address: string): Promise<void> {
    const { connections, closed } = this.#route;
    if (closed.aborted) throw closedError();
    const call = connections.duplex(address, LOG_METHODS.appendStream);
    const cancel = (): void => call.cancel();
    closed.addEventListener("abort", cancel);
    call.on("data", (response: millrace.v1.AppendResponse) => {
      this.#sent--;
      this.#answer(response);
      this.#write();
    });
    this.#call = call;
    this.#sent = 0;
    this.#write();
    await endingOf(call);
    this.#call = undefined;
    closed.removeEventListener("abort", cancel);
  }

  #write(): void {
    const call = this.#call;
    if (!call?.writable) return;
    while (this.#sent < Math.min(this.#unanswered.length, MAX_SENT_REQUESTS)) {
      const request = this.#unanswered[this.#sent++]!;
      call.write(request.bytes);
      request.bytes = request.retryBytes;
    }
    if (this.#isEnding && this.#unanswered.length === 0) call.end();
  }

  #answer({ shards, sequences, duplicates }: millrace.v1.AppendResponse): void {
    const { sizeBytes, resolve } = this.#unanswered.shift()!;
    this.unansweredBytes -= sizeBytes;
    resolve({ shards, sequences: sequences.map(numberOf), duplicates });
  }

  #fail(error: unknown): void {
    this.failure = { error };
    for (const { reject } of this.#unanswered.splice(0)) reject(error);
  }
}
