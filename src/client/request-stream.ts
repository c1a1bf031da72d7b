import { type ClientDuplexStream, status } from "@grpc/grpc-js";
import type { millrace } from "../generated/rpc.js";
import { endingOf } from "../rpc/connector-owner.js";
import { ANSWERED_TRAILER, SEND_STREAM } from "../rpc/ingest/protocol.js";
import type { EncodedRequest, Receipt } from "./request-builder.js";
import { closedError, Retry, type Route } from "./retry.js";

type Call = ClientDuplexStream<Uint8Array, millrace.v1.SendResponse>;

export interface StreamEvents {
  /** `receipt` covers this many of the oldest requests. */
  onAnswers(count: number, receipt: Receipt): void;
  /** Final: nothing more is sent. */
  onFailure(error: unknown): void;
}

/** Delivers requests in order. When a call breaks, it makes another and sends again all that have no answer. */
export class RequestStream {
  unansweredBytes = 0;
  readonly #route: Route;
  readonly #events: StreamEvents;
  readonly #unanswered: EncodedRequest[] = [];
  #call: Call | undefined;
  #delivering = false;

  constructor(route: Route, events: StreamEvents) {
    this.#route = route;
    this.#events = events;
  }

  get unansweredCount(): number {
    return this.#unanswered.length;
  }

  send(request: EncodedRequest): void {
    this.#unanswered.push(request);
    this.unansweredBytes += request.bytes.length;
    if (this.#call) this.#call.write(request.bytes);
    else if (!this.#delivering) this.#deliver().catch(this.#events.onFailure);
  }

  /** Precondition: every request has been answered. */
  end(): void {
    this.#call?.end();
  }

  async #deliver(): Promise<void> {
    this.#delivering = true;
    const retry = new Retry(this.#route);
    while (this.#unanswered.length > 0) {
      const ending = await this.#makeCall(await retry.address(), retry);
      const oldest = this.#unanswered[0];
      if (oldest) await retry.failed(ending, oldest.firstRecord);
    }
    this.#delivering = false;
  }

  /** Resolves with the error that the call ended in, once every answer before that has been handed on. */
  async #makeCall(address: string, retry: Retry): Promise<Error> {
    const { connections, generation, closed } = this.#route;
    if (closed.aborted) throw closedError();
    const call = connections.duplex(address, SEND_STREAM, generation.showIn(connections.metadata()));
    call.on("metadata", generation.learn);
    const cancel = (): void => call.cancel();
    closed.addEventListener("abort", cancel);
    this.#call = call;
    for (const { bytes } of this.#unanswered) call.write(bytes);
    let [answers, accepted, duplicates] = [0, 0, 0];
    const noteAnswers = (count: number, receipt: Receipt): void => {
      answers += count;
      accepted += receipt.accepted;
      duplicates += receipt.duplicates;
      for (const { bytes } of this.#unanswered.splice(0, count)) this.unansweredBytes -= bytes.length;
      retry.succeeded();
      this.#events.onAnswers(count, receipt);
    };
    call.on("data", (response: Receipt) => noteAnswers(1, response));
    const { code, details, metadata } = await endingOf(call);
    // grpc-js discards the answers that it has not handed on by the time a failure arrives.
    const totals = String(metadata.get(ANSWERED_TRAILER)).split(" ").map(Number) as [number, number, number];
    if (totals[0] > answers) {
      noteAnswers(totals[0] - answers, { accepted: totals[1] - accepted, duplicates: totals[2] - duplicates });
    }
    this.#call = undefined;
    closed.removeEventListener("abort", cancel);
    return Object.assign(new Error(details), {
      code: code === status.OK ? status.UNAVAILABLE : code,
      details,
      metadata,
    });
  }
}
