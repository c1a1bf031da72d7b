import { setTimeout as sleep } from "node:timers/promises";
import { type ServiceError, status } from "@grpc/grpc-js";
import { type Backoff, backoffMs } from "../model/backoff.js";
import { messageOf } from "../model/errors.js";
import { describeFailure, isAuthenticationFailure, isPassingFailure, type Peer } from "../rpc/call-failure.js";
import type { Connections } from "../rpc/connections.js";
import type { KnownGeneration } from "../rpc/generation.js";
import { RECORD_TRAILER } from "../rpc/ingest/protocol.js";
import { isCallFailure } from "../rpc/method.js";
import { CallError } from "./call-error.js";

const BACKOFF: Backoff = { retryDelayMs: 10, maxRetryDelayMs: 250 };

/** What the parts of one client share. */
export interface Route {
  readonly peer: Peer;
  readonly connections: Connections;
  readonly generation: KnownGeneration;
  readonly retryForMs: number;
  /** Aborted when the client is closed. */
  readonly closed: AbortSignal;
  locate(): string | Promise<string>;
  /** An attempt there has failed, in a way that may pass. */
  passOver?(address: string): void;
}

/** Paces the attempts at one call or stream, and decides when to give up. */
export class Retry {
  readonly #route: Route;
  readonly #signal: AbortSignal;
  #failingSinceMs: number | undefined;
  #failures = 0;
  #address = "";

  constructor(route: Route, signal = route.closed) {
    this.#route = route;
    this.#signal = signal;
  }

  /** Where to make the next attempt. The lookup may fail while the job restarts, so it too is tried again. */
  async address(): Promise<string> {
    for (;;) {
      try {
        this.#address = await this.#route.locate();
        break;
      } catch (error) {
        await this.#pause(messageOf(error), error);
      }
    }
    if (this.#signal.aborted) throw closedError();
    return this.#address;
  }

  succeeded(): void {
    this.#failingSinceMs = undefined;
    this.#failures = 0;
  }

  /** Resolves when it is time to try again, or rejects. `firstRecord` is the caller's index of the request's first. */
  async failed(error: unknown, firstRecord = 0): Promise<void> {
    if (this.#signal.aborted) throw closedError();
    if (!isCallFailure(error)) throw error;
    const reason = describeFailure(error, this.#address, this.#route.peer);
    if (isAuthenticationFailure(error)) throw new CallError("UNAUTHENTICATED", reason, { cause: error });
    if (isPassingFailure(error)) {
      this.#route.passOver?.(this.#address);
      return this.#pause(reason, error);
    }
    const [index] = (error as ServiceError).metadata?.get(RECORD_TRAILER) ?? [];
    const record = index === undefined ? undefined : firstRecord + Number(index);
    // The job counts records from the start of a request, which means nothing to whoever filled a sender.
    const message = record === undefined ? reason : reason.replace(/^record \d+/, `record ${record}`);
    throw new CallError(status[error.code], message, { record, cause: error });
  }

  async #pause(reason: string, cause: unknown): Promise<void> {
    this.#failingSinceMs ??= performance.now();
    if (performance.now() - this.#failingSinceMs >= this.#route.retryForMs) {
      throw new CallError("UNAVAILABLE", `${reason} (tried for ${this.#route.retryForMs / 1000}s)`, { cause });
    }
    await sleep(backoffMs(BACKOFF, ++this.#failures, Math.random()), undefined, { signal: this.#signal }).catch(() => {
      throw closedError();
    });
  }
}

export async function retrying<T>(route: Route, attempt: (address: string) => Promise<T>): Promise<T> {
  for (const retry = new Retry(route); ; ) {
    const address = await retry.address();
    try {
      return await attempt(address);
    } catch (error) {
      await retry.failed(error);
    }
  }
}

export function closedError(): CallError {
  return new CallError("CANCELLED", "the client was closed");
}
