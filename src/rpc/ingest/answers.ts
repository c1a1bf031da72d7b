import { Metadata, type ServerDuplexStream, type StatusObject, status } from "@grpc/grpc-js";
import type { millrace } from "../../generated/rpc.js";
import { type IngestAnswer, Refusal } from "./intake.js";
import { ANSWERED_TRAILER } from "./protocol.js";

export type StreamCall = ServerDuplexStream<Uint8Array, millrace.v1.ISendResponse>;

/** Writes a stream's answers in the order of its requests, although producers' requests may commit in another. */
export class Answers {
  written: Promise<void> = Promise.resolve();
  /** Rejects with the first answer that is a refusal, even while the caller sends nothing. */
  readonly failure: Promise<never>;
  readonly #call: StreamCall;
  readonly #totals = { requests: 0, accepted: 0, duplicates: 0 };
  #recordsAdded = 0;
  /** A record that was refused, with its index in the stream. */
  #culprit: { readonly refusal: Refusal; readonly index: number } | undefined;
  #fail: (error: unknown) => void = () => {};

  constructor(call: StreamCall) {
    this.#call = call;
    this.failure = new Promise((_, reject) => {
      this.#fail = reject;
    });
  }

  /**
   * A record on which the pipeline throws takes the uncommitted requests before it down too. Their failure comes first
   * and invites a retry, so the stream ends with this instead. It counts from the first record that has no answer.
   */
  get refusal(): Refusal | undefined {
    if (!this.#culprit) return undefined;
    const { refusal, index } = this.#culprit;
    return new Refusal(refusal.status, refusal.problem, index - this.#totals.accepted - this.#totals.duplicates);
  }

  add(answer: Promise<IngestAnswer>, records: number): void {
    const first = this.#recordsAdded;
    this.#recordsAdded += records;
    answer.catch((refusal: Refusal) => {
      if (refusal.record !== undefined) this.#culprit = { refusal, index: first + refusal.record };
    });
    this.written = this.written.then(async () => {
      const response = await answer;
      if (!this.#call.writable) return;
      this.#call.write(response);
      this.#totals.requests++;
      this.#totals.accepted += response.accepted;
      this.#totals.duplicates += response.duplicates;
    });
    this.written.catch(this.#fail);
  }

  /** Waits for a caller that does not read its answers, and rejects once they can no longer reach it. */
  async room(): Promise<void> {
    const call = this.#call;
    if (call.writableNeedDrain) {
      await new Promise<void>((resolve) => {
        const resume = (): void => {
          call.off("drain", resume).off("close", resume);
          resolve();
        };
        call.on("drain", resume).on("close", resume);
      });
    }
    if (!call.writable) throw new Refusal("UNAVAILABLE", "the stream has ended");
  }

  /** With no `ending`, the stream has succeeded. A stream that has ended already is left alone. */
  end(ending?: Partial<StatusObject>): void {
    if (!this.#call.writable) return;
    if (ending === undefined || ending.code === status.OK) {
      this.#call.end();
      return;
    }
    const metadata = ending.metadata ?? new Metadata();
    const { requests, accepted, duplicates } = this.#totals;
    if (requests > 0) metadata.set(ANSWERED_TRAILER, `${requests} ${accepted} ${duplicates}`);
    this.#call.emit("error", { ...ending, metadata });
  }
}
