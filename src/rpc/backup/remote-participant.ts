import { type ClientDuplexStream, status } from "@grpc/grpc-js";
import type { PackedFolder } from "../../backup/cut.js";
import type { Page } from "../../backup/page.js";
import type { Participant } from "../../backup/participant.js";
import type { millrace } from "../../generated/rpc.js";
import { messageOf } from "../../model/errors.js";
import { describeFailure } from "../call-failure.js";
import type { Connections } from "../connections.js";
import { isCallFailure, RpcError } from "../method.js";
import { JOIN, Step } from "./protocol.js";

type Response = millrace.internal.v1.JoinResponse;

/** Another process's shards, through one `Join` call. If that process hangs, its connection's pings end the call. */
export class RemoteParticipant implements Participant {
  readonly #call: ClientDuplexStream<millrace.internal.v1.IJoinRequest, Response>;
  readonly #responses: AsyncIterator<Response>;
  readonly #address: string;
  readonly #shard: string;

  /** `shard` is one that the process hosts, to name it by. */
  constructor(connections: Connections, address: string, shard: string) {
    this.#address = address;
    this.#shard = shard;
    this.#call = connections.duplex(address, JOIN);
    this.#responses = this.#call[Symbol.asyncIterator]();
  }

  async greet(): Promise<void> {
    await this.#ask(Step.STEP_UNSPECIFIED);
  }

  async hold(): Promise<PackedFolder> {
    return (await this.#ask(Step.STEP_HOLD)).part!;
  }

  async release(): Promise<void> {
    await this.#ask(Step.STEP_RELEASE);
  }

  async read(): Promise<Page | undefined> {
    return ((await this.#ask(Step.STEP_READ)).page as Page | null) ?? undefined;
  }

  async close(): Promise<void> {
    this.#call.cancel();
  }

  async #ask(step: millrace.internal.v1.JoinRequest.Step): Promise<Response> {
    try {
      this.#call.write({ step });
      const { done, value } = await this.#responses.next();
      if (done) throw new Error("its process has stopped");
      return value;
    } catch (error) {
      if (isCallFailure(error) && error.code === status.FAILED_PRECONDITION)
        throw new RpcError(error.code, error.details);
      const reason = isCallFailure(error) ? describeFailure(error, this.#address) : messageOf(error);
      throw new RpcError(status.UNAVAILABLE, `shard ${this.#shard} is down (${reason})`);
    }
  }
}
