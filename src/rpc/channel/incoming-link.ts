import { type ServerDuplexStream, status } from "@grpc/grpc-js";
import type { Ack, Delivery, Link, Network, Peer } from "../../engine/network.js";
import type { millrace } from "../../generated/rpc.js";
import { RpcError, statusOf } from "../method.js";
import type { Directory } from "../served-job.js";
import { Unpacker } from "./protocol.js";

export type LinkCall = ServerDuplexStream<millrace.internal.v1.LinkRequest, millrace.internal.v1.ILinkResponse>;

/** Serves one `Link` call, by standing in for its sender on the network within this process. */
export class IncomingLink implements Peer<Ack> {
  readonly #call: LinkCall;
  readonly #local: Network;
  readonly #directory: Directory;
  readonly #onEnd: () => void;
  readonly #unpacker = new Unpacker();
  #link: Link<Delivery> | undefined;
  /** Acknowledgements are cumulative, so of those that come during a write only the last is kept. */
  #unsent: Ack | undefined;
  #writing = false;
  #ended = false;

  constructor(call: LinkCall, local: Network, directory: Directory, onEnd: () => void) {
    this.#call = call;
    this.#local = local;
    this.#directory = directory;
    this.#onEnd = onEnd;
    call.on("data", (request: millrace.internal.v1.LinkRequest) => this.#onRequest(request));
    call.on("end", () => this.break());
    call.on("close", () => this.break());
  }

  receive(ack: Ack): void {
    this.#unsent = ack;
    if (!this.#writing) this.#flush();
  }

  closed(refusal?: string): void {
    if (refusal === undefined) this.break();
    else this.#end(status.FAILED_PRECONDITION, refusal);
  }

  break(): void {
    this.#end(status.UNAVAILABLE, "the link was closed");
  }

  #onRequest({ hello, pieces }: millrace.internal.v1.LinkRequest): void {
    if (this.#ended) return;
    if (this.#link && !hello) {
      for (const piece of pieces) {
        const delivery = this.#unpacker.add(piece);
        if (delivery) this.#link.send(delivery);
      }
    } else if (this.#link || !hello) {
      this.#end(status.INVALID_ARGUMENT, "a link has one hello, in its first message");
    } else {
      this.#connect(hello as millrace.internal.v1.ChannelHello);
    }
  }

  #connect(hello: millrace.internal.v1.ChannelHello): void {
    const { shard, channel, job, generation, graph, layoutVersion, epoch, first, next } = hello;
    if (this.#directory.isLocal(shard)) {
      const numbers = {
        layoutVersion: Number(layoutVersion),
        epoch: Number(epoch),
        first: Number(first),
        next: Number(next),
      };
      this.#link = this.#local.connect(
        shard,
        { channel, job, generation: generation || undefined, graph, ...numbers },
        this,
      );
    } else {
      this.#end(status.UNAVAILABLE, `this process does not host shard ${shard}`);
    }
  }

  #flush(): void {
    const ack = this.#unsent;
    this.#unsent = undefined;
    this.#writing = ack !== undefined;
    if (ack && !this.#call.destroyed) this.#call.write(ack, () => this.#flush());
  }

  #end(code: status, reason: string): void {
    if (this.#ended) return;
    this.#ended = true;
    this.#link?.close();
    // The last acknowledgement is what lets a sender finish.
    this.#flush();
    if (!this.#call.destroyed) this.#call.emit("error", statusOf(new RpcError(code, reason)));
    this.#onEnd();
  }
}
