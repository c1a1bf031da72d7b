import type { Backoff } from "../model/backoff.js";
import { MillraceError } from "../model/errors.js";
import {
  type HandlerInput,
  type KeyWork,
  REMOTE_LIMITS,
  type RemoteBatch,
  type RemoteConnection,
  type RemoteFailure,
  type RemoteReply,
  type RemoteService,
} from "../model/remote.js";
import type { OutstandingCall } from "../vitals/shard-vitals.js";
import { attempt, retryLater } from "./attempt.js";
import type { Host } from "./host.js";
import { excerpt } from "./monitor/excerpt.js";
import type { Stamp } from "./stamp.js";

const BACKOFF: Backoff = { retryDelayMs: 10, maxRetryDelayMs: 1000 };
/** Finding out that a call is too large can cost a whole timeout, so calls grow back slowly. */
const REPLIES_BEFORE_GROWING = 32;

/** A record or timer that the schedule has released, and that has had no reply yet. */
export interface CallItem extends HandlerInput, Readonly<Stamp> {
  readonly key: string;
  /** The same for all of a key's items. */
  readonly watermark: number;
}

export interface Call {
  readonly items: readonly CallItem[];
  readonly states: ReadonlyMap<string, Uint8Array>;
}

export interface Answer {
  /** How many of the call's items, from the first, are in `batch`. */
  readonly count: number;
  readonly batch: RemoteBatch;
  readonly reply: RemoteReply;
}

type StageFacts = Omit<RemoteBatch, "now" | "keys">;

/** Makes one call at a time, again and again until it is answered. */
export class RemoteCaller {
  /** The most inputs that the service is taken to manage in one call. */
  maxInputs = REMOTE_LIMITS.callInputs;
  /** How messages name the service. */
  readonly subject: string;
  /** The call that has had no reply yet. Its key is that of its first input. */
  outstanding: OutstandingCall | undefined;
  readonly #host: Host;
  readonly #service: RemoteService;
  readonly #facts: StageFacts;
  readonly #connection: RemoteConnection;
  #answer: Answer | undefined;
  /** Abandons the attempt that is under way, or the wait for the next. */
  #cancel: (() => void) | undefined;
  #failuresInARow = 0;
  #repliesAtThisSize = 0;
  #closed = false;

  constructor(host: Host, service: RemoteService, facts: StageFacts) {
    this.subject = `stage ${JSON.stringify(facts.stage)}: the service at ${service.address}`;
    this.#host = host;
    this.#service = service;
    this.#facts = facts;
    this.#connection = service.connect();
  }

  /** Precondition: the call is committed, and the answer to the last one has been taken. */
  send(call: Call): void {
    if (this.#closed) return;
    const { clock } = this.#host;
    const { timeoutMs } = this.#service;
    const items = call.items.slice(0, this.maxInputs);
    const batch = { ...this.#facts, now: clock.now(), keys: groupByKey(items, call.states) };
    const first = { key: excerpt(items[0]!.key), sinceMs: batch.now };
    this.outstanding = { ...(this.outstanding ?? first), attempts: this.#failuresInARow + 1 };
    this.#cancel = attempt(clock, timeoutMs, (signal) => this.#connection.call(batch, signal), {
      onReply: (outcome) => {
        if ("keys" in outcome) this.#onReply({ count: items.length, batch, reply: outcome });
        else this.#onFailure(call, items.length, outcome);
      },
      onTimeout: ({ message }) => this.#onFailure(call, items.length, { remedy: "retry with less", reason: message }),
      onError: (error) => this.#host.fail(error),
    });
  }

  takeAnswer(): Answer | undefined {
    const answer = this.#answer;
    this.#answer = undefined;
    return answer;
  }

  close(): void {
    this.#closed = true;
    this.#cancel?.();
    this.#connection.close();
  }

  #onReply(answer: Answer): void {
    this.#answer = answer;
    this.outstanding = undefined;
    this.#failuresInARow = 0;
    if (++this.#repliesAtThisSize % REPLIES_BEFORE_GROWING === 0) {
      this.maxInputs = Math.min(2 * this.maxInputs, REMOTE_LIMITS.callInputs);
    }
    this.#host.wake();
  }

  #onFailure(call: Call, inputs: number, { remedy, reason }: RemoteFailure): void {
    if (remedy === "stop") {
      this.#host.fail(serviceError(`${this.subject} failed a call: ${reason}`));
      return;
    }
    if (remedy === "retry with less") {
      this.maxInputs = Math.ceil(inputs / 2);
      this.#repliesAtThisSize = 0;
    }
    this.outstanding = { ...this.outstanding!, lastError: excerpt(reason) };
    if (this.#failuresInARow === 0) {
      this.#host.warn(`${this.subject} is not answering (${reason}); retrying until it does, and nothing is lost`);
    }
    this.#cancel = retryLater(this.#host.clock, BACKOFF, ++this.#failuresInARow, () => this.send(call));
  }
}

export function serviceError(problem: string): MillraceError {
  return new MillraceError("FIX_HANDLER", `${problem}; mend that and run the job again, which repeats the call`);
}

function groupByKey(items: readonly CallItem[], states: Call["states"]): KeyWork[] {
  const keys = new Map<string, KeyWork & { inputs: HandlerInput[] }>();
  for (const item of items) {
    const { key, watermark } = item;
    const work = keys.get(key);
    if (work) work.inputs.push(item);
    else keys.set(key, { key, state: states.get(key)!, watermark, inputs: [item] });
  }
  return [...keys.values()];
}
