import { setTimeout as sleep } from "node:timers/promises";
import { MillraceError } from "../../model/errors.js";
import { type Consumed, type Consumer, type IncomingMessage, KafkaFailure, type PlaceOffset } from "./client.js";
import { Lane, type Stretch } from "./lane.js";
import { Watch } from "./watch.js";

const MAX_MESSAGES = 2048;
/** For the partitions whose readers are not reading. Past it, those that hold more than their share are not fetched. */
const HELD_BYTES = 64 << 20;
/** Waiting within the client would hold one of the threads that also sync the state. */
const LONGEST_REST_MS = 10;

export const nameOf = ({ topic, partition }: Omit<PlaceOffset, "offset">): string => `${topic}/${partition}`;

/**
 * Lets each partition be read at its own pace, although the consumer has one queue for all. It consumes only while a
 * reader waits, and sets aside what comes for the others.
 */
export class Fetcher {
  readonly #consumer: Consumer;
  readonly #lanes = new Set<Lane>();
  /** By name: the lanes that the consumer is fetching. It changes only between calls of `consume`. */
  readonly #fetching = new Map<string, Lane>();
  readonly #watch: Watch;
  #isPumping = false;

  constructor(consumer: Consumer, signal: AbortSignal) {
    this.#consumer = consumer;
    this.#watch = new Watch(consumer, this.#fetching, signal);
    signal.addEventListener("abort", () => this.#failAll(signal.reason));
  }

  /** Gives the offsets from `from` up to `until`. Precondition: the partition has no other reader. */
  async *read(from: PlaceOffset, until: number): AsyncGenerator<Stretch> {
    const lane = new Lane({ topic: from.topic, partition: from.partition }, from.offset, until);
    this.#lanes.add(lane);
    try {
      for (;;) {
        const stretch = lane.take();
        if (stretch) yield stretch;
        else if (lane.next >= until) return;
        else if (lane.failure !== undefined) throw lane.failure;
        else await this.#more(lane);
      }
    } finally {
      this.#lanes.delete(lane);
    }
  }

  #more(lane: Lane): Promise<void> {
    return new Promise((resolve) => {
      lane.wake = resolve;
      if (!this.#isPumping) void this.#pump();
    });
  }

  async #pump(): Promise<void> {
    this.#isPumping = true;
    for (let restMs = 0; [...this.#lanes].some(({ wake }) => wake); ) {
      try {
        this.#chooseLanes();
        const consumed = await this.#consumer.consume(MAX_MESSAGES);
        this.#deal(consumed);
        restMs = consumed.messages.length > 0 ? 0 : Math.min(restMs + 1, LONGEST_REST_MS);
      } catch (failure) {
        if (!(failure instanceof KafkaFailure && failure.kind === "position")) this.#failAll(failure);
        // The client does not say which partition it was.
        else if (!(await this.#watch.findsMissingOffset())) this.#failAll(truncated(failure));
      }
      // Even with no rest, readers get their turn to ask for more.
      await (restMs > 0 ? sleep(restMs) : undefined);
    }
    this.#isPumping = false;
  }

  #chooseLanes(): void {
    let heldBytes = 0;
    for (const lane of this.#lanes) heldBytes += lane.heldBytes;
    const shareBytes = heldBytes > HELD_BYTES ? HELD_BYTES / this.#lanes.size : Number.POSITIVE_INFINITY;
    for (const [name, lane] of this.#fetching) {
      if (this.#lanes.has(lane) && lane.isWanted && lane.heldBytes <= shareBytes) continue;
      this.#fetching.delete(name);
      this.#consumer.stop(lane.place);
    }
    for (const lane of this.#lanes) {
      if (!lane.isEmpty || !lane.isWanted || this.#fetching.has(nameOf(lane.place))) continue;
      this.#consumer.start({ ...lane.place, offset: lane.next });
      this.#fetching.set(nameOf(lane.place), lane);
      lane.quietChecks = 0;
    }
  }

  #deal({ messages, ends, wasDisturbed }: Consumed): void {
    for (let first = 0; first < messages.length; ) {
      const end = endOfRun(messages, first);
      this.#fetching.get(nameOf(messages[first]!))?.add(messages.slice(first, end));
      first = end;
    }
    for (const end of ends) this.#fetching.get(nameOf(end))?.reachEnd(end.offset);
    if (wasDisturbed) this.#watch.doubt();
  }

  #failAll(failure: unknown): void {
    for (const lane of this.#lanes) lane.fail(failure);
  }
}

function truncated({ message }: KafkaFailure): MillraceError {
  const problem = `a Kafka partition no longer matches what this job has read of it (${message})`;
  const cause = "a broker may have lost messages in an unclean leader election";
  return new MillraceError("FIX_INPUT", `${problem}: ${cause}. Running the job again goes on from the same offsets`);
}

/** Messages come in long runs from one partition. */
function endOfRun(messages: readonly IncomingMessage[], first: number): number {
  const { topic, partition } = messages[first]!;
  let end = first + 1;
  while (end < messages.length && messages[end]!.partition === partition && messages[end]!.topic === topic) end++;
  return end;
}
