import { status } from "@grpc/grpc-js";
import type { millrace } from "../../generated/log.js";
import type { Backoff } from "../../model/backoff.js";
import { type ErrorCode, MillraceError, messageOf } from "../../model/errors.js";
import { describeFailure, isAuthenticationFailure, isPassingFailure } from "../../rpc/call-failure.js";
import { Connections } from "../../rpc/connections.js";
import { LOG_METHODS } from "../../rpc/log/protocol.js";
import { decodeStoredPage, type StoredPage } from "../../rpc/log/stored-page.js";
import { isCallFailure, type Method } from "../../rpc/method.js";
import { type Audience, Outages } from "../kit/outages.js";
import type { LogPlace } from "./place.js";

const ATTEMPT_TIMEOUT_MS = 30_000;
const BACKOFF: Backoff = { retryDelayMs: 10, maxRetryDelayMs: 250 };

/** What the server said to a call that it will never take. */
export class Refused extends MillraceError {
  readonly status: status;

  constructor(code: ErrorCode, reason: string, cause: Error & { code: status }) {
    super(code, reason, { cause });
    this.status = cause.code;
  }
}

/** Calls on one log that wait for its server however long it is away. Once closed, they reject with an `AbortError`. */
export class LogConnection {
  readonly log: string;
  readonly #place: LogPlace;
  readonly #connections: Connections;

  readonly #closing = new AbortController();
  readonly #outages: Outages;

  constructor(place: LogPlace, audience: Audience) {
    this.log = place.log;
    this.#place = place;
    this.#connections = new Connections(place.security);
    const name = `the server of the log ${JSON.stringify(place.log)}`;
    this.#outages = new Outages({ name }, this.#closing.signal, audience, BACKOFF);
  }

  get isClosed(): boolean {
    return this.#closing.signal.aborted;
  }

  /** `request` is asked for each attempt. */
  async call<Request, Response>(
    { path, requestSerialize, responseDeserialize }: Method<Request, unknown, never, Response>,
    request: () => NoInfer<Request>,
  ): Promise<Response> {
    for (;;) {
      const address = await this.#locate();
      let stopCancelling = (): void => {};
      try {
        const response = await new Promise<Response>((resolve, reject) => {
          const metadata = this.#connections.metadata();
          const call = this.#connections
            .client(address)
            .makeUnaryRequest(
              path,
              requestSerialize,
              responseDeserialize,
              request(),
              metadata,
              { deadline: Date.now() + ATTEMPT_TIMEOUT_MS },
              (error, answer) => (error ? reject(error) : resolve(answer!)),
            );
          stopCancelling = this.#cancelOnClose(call);
        }).finally(() => stopCancelling());
        this.#outages.succeeded(this);
        return response;
      } catch (error) {
        await this.#failed(error, address);
      }
    }
  }

  async describe(logId: string): Promise<millrace.v1.LogInfo> {
    return (await this.call(LOG_METHODS.describe, () => ({ log: this.log, logId }))).log as millrace.v1.LogInfo;
  }

  /** The pages of the whole log, each once, to its end. Undefined comes in between whenever the server is lost. */
  async *follow(first: millrace.v1.IReadRequest): AsyncGenerator<StoredPage | undefined> {
    const { path, requestSerialize } = LOG_METHODS.follow;
    for (let request = { ...first, log: this.log, asData: true }; ; yield undefined) {
      const address = await this.#locate();
      const call = this.#connections
        .client(address)
        .makeServerStreamRequest(path, requestSerialize, decodeStoredPage, request, this.#connections.metadata());
      const stopCancelling = this.#cancelOnClose(call);
      call.on("error", () => {}); // Cancelling is reported too, after the loop below has ended.
      let hasStarted = false;
      try {
        for await (const page of call as AsyncIterable<StoredPage>) {
          hasStarted = true;
          this.#outages.succeeded(this);
          request = { ...request, from: page.cursor, fromTimeMs: undefined };
          yield page;
          if (page.ended) return;
        }
      } catch (error) {
        // Unread pages are lost with the stream, so it takes a new call to say rightly what has been missed.
        const wasOvertaken = hasStarted && isCallFailure(error) && error.code === status.OUT_OF_RANGE;
        if (!wasOvertaken) await this.#failed(error, address);
      } finally {
        stopCancelling();
        call.cancel();
      }
    }
  }

  close(): void {
    this.#closing.abort();
    this.#connections.close();
  }

  async #locate(): Promise<string> {
    const { address } = this.#place;
    for (;;) {
      try {
        const found = typeof address === "function" ? (await address()).trim() : address;
        this.#closing.signal.throwIfAborted();
        return found;
      } catch (error) {
        await this.#outages.pause(this, messageOf(error));
      }
    }
  }

  #cancelOnClose(call: { cancel(): void }): () => void {
    const cancel = (): void => call.cancel();
    this.#closing.signal.addEventListener("abort", cancel);
    return () => this.#closing.signal.removeEventListener("abort", cancel);
  }

  /** Resolves when it is time to try again. */
  async #failed(error: unknown, address: string): Promise<void> {
    this.#closing.signal.throwIfAborted();
    if (!isCallFailure(error)) throw error;
    const reason = describeFailure(error, address, "log server");
    if (isAuthenticationFailure(error))
      throw new Refused("FIX_USAGE", `${reason}; check the option \`security\``, error);
    if (!isPassingFailure(error)) throw new Refused("FIX_INPUT", reason, error);
    await this.#outages.pause(this, reason);
  }
}

/** For a reader that has a place in the log, and has lost it: the server's account, with the reader's own way out. */
export function withWayOut(error: unknown, wayOut: string): unknown {
  if (!(error instanceof Refused) || (error.status !== status.OUT_OF_RANGE && error.status !== status.NOT_FOUND)) {
    return error;
  }
  const account = error.message.replace(/\. To go on.*$/s, "");
  return new MillraceError("FIX_INPUT", `${account}. ${wayOut}`, { cause: error });
}
