import { type ClientDuplexStream, type StatusObject, status } from "@grpc/grpc-js";
import type { Ack, Delivery, Hello, Link, Peer } from "../../engine/network.js";
import type { millrace } from "../../generated/rpc.js";
import { MillraceError } from "../../model/errors.js";
import { describeFailure, isAuthenticationFailure } from "../call-failure.js";
import type { Connections } from "../connections.js";
import type { Directory } from "../served-job.js";
import { LINK, Packer } from "./protocol.js";

/** How often a link checks that its shard has not moved. A process that hangs does not close its sockets. */
const CHECK_INTERVAL_MS = 100;

type Call = ClientDuplexStream<millrace.internal.v1.ILinkRequest, millrace.internal.v1.LinkResponse>;

export interface Route {
  readonly shard: string;
  readonly directory: Directory;
  readonly connections: Connections;
}

/** The sender's end of a link to another process: one `Link` call. */
export class OutgoingLink implements Link<Delivery> {
  readonly #packer = new Packer();
  readonly #onEnd: () => void;
  /** Undefined once the link is closed. */
  #peer: Peer<Ack> | undefined;
  #call: Call | undefined;
  #check: NodeJS.Timeout | undefined;
  #writing = false;

  constructor(route: Route, hello: Hello, peer: Peer<Ack>, onEnd: () => void) {
    this.#peer = peer;
    this.#onEnd = onEnd;
    const address = route.directory.addressOf(route.shard);
    try {
      if (address === undefined) queueMicrotask(() => this.break());
      else this.#open(route, address, hello);
    } catch (error) {
      // Either the address is malformed, or this process has closed its connections.
      queueMicrotask(() => this.break(MillraceError.is(error) ? error.message : undefined));
    }
  }

  send(delivery: Delivery): void {
    if (!this.#call) return;
    this.#packer.add(delivery);
    if (!this.#writing) this.#write({ pieces: this.#packer.take() });
  }

  /** Only receivers refuse, so there is no refusal to carry. */
  close(): void {
    clearInterval(this.#check);
    this.#call?.cancel();
    this.#call = this.#peer = undefined;
    this.#onEnd();
  }

  /** Closes the link, and tells its own peer so. */
  break(refusal?: string): void {
    const peer = this.#peer;
    this.close();
    peer?.closed(refusal);
  }

  #open({ shard, directory, connections }: Route, address: string, hello: Hello): void {
    const call = connections.duplex(address, LINK);
    call.on("data", ({ next, creditBytes, epoch }: millrace.internal.v1.LinkResponse) => {
      this.#peer?.receive({ next: Number(next), creditBytes: Number(creditBytes), epoch: Number(epoch) });
    });
    call.on("status", (end: StatusObject) => {
      const isFinal = end.code === status.FAILED_PRECONDITION || isAuthenticationFailure(end);
      this.break(isFinal ? describeFailure(end, address) : undefined);
    });
    this.#call = call;
    this.#check = setInterval(() => {
      if ((directory.addressOf(shard) ?? address) !== address) this.break();
    }, CHECK_INTERVAL_MS).unref();
    this.#write({ hello: { ...hello, shard } });
  }

  /** grpc-js writes one message per pass of the event loop, so all that gathers meanwhile goes as one. */
  #write(request: millrace.internal.v1.ILinkRequest): void {
    this.#writing = true;
    this.#call?.write(request, () => {
      this.#writing = false;
      if (!this.#packer.isEmpty) this.#write({ pieces: this.#packer.take() });
    });
  }
}
