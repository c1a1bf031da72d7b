import type { ShardStatus } from "../engine/shard-status.js";
import { type ErrorCode, MillraceError, messageOf } from "../model/errors.js";
import type { ShardLoad } from "./autoscale/load.js";

export interface Addresses {
  /** Where the job's other processes reach this one. */
  readonly peers?: string;
  readonly clients?: string;
}

/** What a supervisor asks of a worker, in this order. Each is answered, and one starts when the last has ended. */
export type Order =
  /** `assignment` says which shards. What it holds is between those who start the supervisor and the worker. */
  | { readonly kind: "host"; readonly assignment: unknown }
  | { readonly kind: "openSources" }
  | { readonly kind: "openSinks"; readonly newJob: boolean }
  | { readonly kind: "run" }
  /** Ends a move, made or undone: the worker goes over to these shards, unless it has them already. */
  | { readonly kind: "reassign"; readonly assignment: unknown }
  /** Holds up no later order while it waits. */
  | { readonly kind: "atRest" }
  | { readonly kind: "pauseSources" }
  | { readonly kind: "stop" };

export type CallMessage =
  | { readonly kind: "call"; readonly id: number; readonly method: string; readonly args: unknown[] }
  | { readonly kind: "return"; readonly id: number; readonly value?: unknown; readonly error?: PackedError };

export type ToWorker =
  | CallMessage
  /** Always the first message: what the worker needs to build the pipeline. */
  | { readonly kind: "job"; readonly job: unknown }
  | { readonly kind: "order"; readonly id: number; readonly order: Order }
  /** By shard. A shard that is down is left out. */
  | { readonly kind: "directory"; readonly addresses: ReadonlyMap<string, string> }
  | { readonly kind: "quit" };

/** All that a supervisor knows of a worker that has opened its stores. */
export interface WorkerState {
  readonly shards: ShardStatus[];
  readonly addresses: Addresses;
  /** An input that it reads and that cannot be read twice, such as stdin. */
  readonly pipe: string | undefined;
  /** Empty unless the job autoscales. */
  readonly loads: readonly ShardLoad[];
}

export type FromWorker =
  | CallMessage
  | { readonly kind: "heartbeat"; readonly state: WorkerState | undefined }
  | { readonly kind: "answer"; readonly id: number; readonly state: WorkerState }
  | { readonly kind: "warning"; readonly message: string }
  /** The worker then waits to be ended, so that the news cannot be overtaken by that of its exit. */
  | { readonly kind: "failure"; readonly error: PackedError };

/** An error as it crosses between processes. A structured clone would lose its code, and may fail on its cause. */
export interface PackedError {
  readonly ours: boolean;
  readonly message: string;
  readonly code: string | undefined;
  readonly stack: string | undefined;
  readonly cause: PackedError | undefined;
}

const DEEPEST_CAUSE = 4;

export function packError(error: unknown, depth = 0): PackedError {
  const { code, stack, cause }: Partial<NodeJS.ErrnoException> = error instanceof Error ? error : {};
  return {
    ours: MillraceError.is(error),
    message: messageOf(error),
    code: typeof code === "string" ? code : undefined,
    stack: typeof stack === "string" ? stack : undefined,
    cause: cause === undefined || depth === DEEPEST_CAUSE ? undefined : packError(cause, depth + 1),
  };
}

export function unpackError({ ours, message, code, stack, cause }: PackedError): Error {
  const options = cause && { cause: unpackError(cause) };
  const error = ours ? new MillraceError(code as ErrorCode, message, options) : new Error(message, options);
  return Object.assign(error, { code, stack });
}
