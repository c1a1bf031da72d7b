import type { Computation } from "./computation.js";
import type { Timer } from "./record.js";
import type { AnyComputation } from "./topology.js";

/**
 * A call takes no further input once it has `callBytes`. The last input and its key's state may add their own
 * limits, which keeps a request below the 4 MiB that gRPC servers take by default.
 */
export const REMOTE_LIMITS = {
  callInputs: 1000,
  callBytes: 1 << 20,
  inputBytes: 1 << 20,
  stateBytes: 1 << 20,
  tagBytes: 1 << 16,
};

/** A computation whose handlers run in another process. Its own are never called. */
export interface RemoteComputation<In, Out, Outputs> extends Computation<In, Out, unknown, Outputs> {
  readonly remoteService: RemoteService;
}

/** Undefined for a computation that runs in the job's own process. */
export function serviceOf(computation: AnyComputation): RemoteService | undefined {
  return (computation as Partial<RemoteComputation<unknown, unknown, unknown>>).remoteService;
}

/** The engine's whole view of such a process. Retries and deadlines are the engine's. */
export interface RemoteService {
  /** For messages. */
  readonly address: string;
  readonly timeoutMs: number;
  toJson(value: unknown): string;
  fromJson(text: string): unknown;
  /** Each shard has a connection of its own. */
  connect(): RemoteConnection;
}

export interface RemoteConnection {
  /** Makes one attempt. Once `signal` is aborted, its outcome is ignored. */
  call(batch: RemoteBatch, signal: AbortSignal): Promise<RemoteReply | RemoteFailure>;
  close(): void;
}

export interface RemoteFailure {
  readonly remedy: "retry" | "retry with less" | "stop";
  readonly reason: string;
}

// The rest mirrors computation.proto, where the fields are explained.

export interface RemoteBatch {
  readonly stage: string;
  readonly now: number;
  readonly ordered: boolean;
  readonly discardsTimersAtEnd: boolean;
  readonly keys: readonly KeyWork[];
}

export interface KeyWork {
  readonly key: string;
  readonly state: Uint8Array;
  readonly watermark: number;
  readonly inputs: readonly HandlerInput[];
}

/** It has either `valueJson` or `timer`. */
export interface HandlerInput {
  readonly valueJson?: string;
  readonly timer?: Timer;
  readonly timestamp: number;
  readonly due: number;
}

export interface RemoteReply {
  readonly keys: readonly KeyResult[];
}

export interface KeyResult {
  readonly key: string;
  readonly state: Uint8Array;
  readonly viewJson: string;
  readonly results: readonly HandlerResult[];
}

export interface HandlerResult {
  readonly outputs: readonly HandlerOutput[];
  readonly timers: readonly TimerChange[];
  readonly error?: { readonly message: string; readonly stack: string };
}

export interface HandlerOutput {
  readonly valueJson: string;
  readonly output: string;
  readonly timestamp?: number;
}

export interface TimerChange extends Timer {
  readonly clear: boolean;
}
