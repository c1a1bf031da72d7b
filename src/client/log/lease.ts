import type { millrace } from "../../generated/log.js";
import { MillraceError } from "../../model/errors.js";
import { GROUP_METHODS } from "../../rpc/log/protocol.js";
import { CallError } from "../call-error.js";
import type { Route } from "../retry.js";
import { addressOf, callLog } from "./calls.js";
import type { ConsumeOptions, LeasedShard } from "./consumer-types.js";
import { followPages } from "./reading.js";
import type { LogName, LogPage, LogRecord } from "./types.js";

export type Processor<T> = (shard: LeasedShard<T>) => Promise<void>;

/** What a member's leases share. */
export interface Membership extends Pick<ConsumeOptions, "group" | "limit"> {
  readonly route: Route;
  readonly log: LogName;
  /** False once the server may have given the member's shards to others. */
  isLive(): boolean;
}

/** One lease on a shard, from its grant until its processor has returned. */
export class Lease<T> implements LeasedShard<T> {
  readonly id: number;
  readonly lease: number;
  readonly #membership: Membership;
  readonly #ending = new AbortController();
  readonly #losing = new AbortController();
  /** Sequence numbers. Invariant: checkpointed <= given. */
  #given: number;
  #checkpointed: number;
  #isDrained = false;

  constructor(membership: Membership, granted: millrace.v1.ILogLease) {
    this.id = granted.shard!;
    this.lease = Number(granted.id);
    this.#membership = membership;
    this.#given = this.#checkpointed = Number(granted.nextSequence) - 1;
  }

  get lost(): AbortSignal {
    return this.#losing.signal;
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<LogPage<T>> {
    const { route, log, limit } = this.#membership;
    const reading = { shard: this.id, from: { sequence: this.#given + 1 }, limit, signal: this.#ending.signal };
    try {
      for await (const page of followPages<T>(route, log, reading)) {
        if (!this.#membership.isLive()) this.lose();
        if (this.#ending.signal.aborted) return;
        this.#given += page.records.length;
        yield page;
        this.#isDrained = page.ended;
      }
    } catch (error) {
      throw this.#withWayOut(error);
    }
  }

  async checkpoint(record?: Pick<LogRecord, "shard" | "sequence">): Promise<void> {
    const { route, log, group } = this.#membership;
    const sequence = record?.sequence ?? this.#given;
    if (record && !(record.shard === this.id && Number.isInteger(sequence) && sequence <= this.#given)) {
      const problem = `record ${sequence} of shard ${record.shard} has not been given to the processor of shard ${this.id}`;
      throw new MillraceError("FIX_USAGE", `checkpoint: ${problem}`);
    }
    this.lost.throwIfAborted();
    if (sequence <= this.#checkpointed) return;
    try {
      await callLog(route, GROUP_METHODS.checkpoint, { ...addressOf(log), group, lease: this.lease, sequence });
    } catch (error) {
      if (error instanceof CallError && error.status === "ABORTED") this.lose(error);
      throw error;
    }
    this.#checkpointed = Math.max(this.#checkpointed, sequence);
  }

  /** Ends the pages. The processor may still checkpoint. */
  handOver(): void {
    this.#ending.abort();
  }

  lose(reason = new CallError("ABORTED", `the lease on shard ${this.id} has run out`)): void {
    this.#losing.abort(reason);
    this.#ending.abort();
  }

  /** Resolves when the lease can be released. Rejects with what should stop the member. */
  async run(process: Processor<T>): Promise<void> {
    try {
      await process(this);
      if (this.#isDrained) await this.checkpoint();
      else if (!this.#ending.signal.aborted && !this.#membership.route.closed.aborted) throw this.#returnedEarly();
    } catch (error) {
      const isOfLoss = (error instanceof CallError && error.status === "ABORTED") || isAbort(error);
      if (!(this.lost.aborted && isOfLoss)) throw error;
    } finally {
      this.lose(new CallError("ABORTED", `the processor of shard ${this.id} has returned, which ended its lease`));
    }
  }

  #returnedEarly(): MillraceError {
    const problem = `the processor of shard ${this.id} returned before its pages had ended`;
    return new MillraceError("FIX_HANDLER", `${problem}; to leave the group, abort the \`signal\` given to consume`);
  }

  #withWayOut(error: unknown): unknown {
    if (!(error instanceof CallError && error.status === "OUT_OF_RANGE")) return error;
    const group = JSON.stringify(this.#membership.group);
    const wayOut = `To start the group ${group} again from what is retained, delete it: millrace log delete-group`;
    return new CallError(error.status, `${error.message.replace(/\. To go on.*$/s, "")}. ${wayOut}`, { cause: error });
  }
}

function isAbort(error: unknown): boolean {
  return error instanceof Error && error.name === "AbortError";
}
