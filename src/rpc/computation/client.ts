import { type ServiceError, status } from "@grpc/grpc-js";
import { messageOf } from "../../model/errors.js";
import type { RemoteBatch, RemoteConnection, RemoteFailure, RemoteReply } from "../../model/remote.js";
import { Connections } from "../connections.js";
import type { Security } from "../security.js";
import { PROCESS, replyFrom, requestOf } from "./messages.js";

/** The stage's own timeout finds a dead peer, and other languages' servers hang up on a client that pings often. */
const NEVER_PING_MS = 1_000_000_000;

/** grpc-js reports a broken stream as INTERNAL. */
const PASSING = [status.UNAVAILABLE, status.ABORTED, status.CANCELLED, status.INTERNAL];
const OVERLOADED = [status.RESOURCE_EXHAUSTED, status.DEADLINE_EXCEEDED];

/** Calls a `Computation` service. */
export class ComputationClient implements RemoteConnection {
  readonly #address: string;
  readonly #security: Security | undefined;
  #connections: Connections | undefined;

  constructor(address: string, security: Security | undefined) {
    this.#address = address;
    this.#security = security;
  }

  call(batch: RemoteBatch, signal: AbortSignal): Promise<RemoteReply | RemoteFailure> {
    return new Promise((resolve) => {
      this.#connections ??= new Connections(this.#security, NEVER_PING_MS);
      const cancel = (): void => {
        call.cancel();
        // The connection may be dead, which TCP would take minutes to notice.
        this.close();
      };
      const call = this.#connections.client(this.#address).makeUnaryRequest(
        PROCESS.path,
        PROCESS.requestSerialize,
        // Left to grpc-js, a reply that cannot be decoded would look like a broken stream.
        (bytes) => bytes,
        requestOf(batch),
        this.#connections.metadata(),
        (error, bytes) => {
          signal.removeEventListener("abort", cancel);
          resolve(error ? failureOf(error, batch) : decode(bytes!));
        },
      );
      signal.addEventListener("abort", cancel);
    });
  }

  close(): void {
    this.#connections?.close();
    this.#connections = undefined;
  }
}

function decode(bytes: Buffer): RemoteReply | RemoteFailure {
  try {
    return replyFrom(PROCESS.responseDeserialize(bytes));
  } catch (error) {
    return { remedy: "stop", reason: `its reply is not a ProcessResponse (${messageOf(error)})` };
  }
}

function failureOf({ code, details }: ServiceError, { keys }: RemoteBatch): RemoteFailure {
  const reason = `${status[code]}: ${details.replace(/\.? Resolution note: $/, "")}`;
  if (PASSING.includes(code)) return { remedy: "retry", reason };
  const canNeverFit = keys.length === 1 && keys[0]!.inputs.length === 1 && /message larger than max/i.test(details);
  return { remedy: OVERLOADED.includes(code) && !canNeverFit ? "retry with less" : "stop", reason };
}
