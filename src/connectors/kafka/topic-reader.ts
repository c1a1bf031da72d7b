import { MillraceError } from "../../model/errors.js";
import type { ConnectContext, SourceChunk, SourceConnection, SourcePartition } from "../kit/source-types.js";
import { type Consumer, EARLIEST, type IncomingMessage, type KafkaClient, LATEST, type Place } from "./client.js";
import { Fetcher, nameOf } from "./fetcher.js";
import { OffsetMissing } from "./lane.js";
import { Mirror } from "./mirror.js";

export interface Position {
  /** The next offset to read. */
  readonly offset: number;
  /** How many partitions the topic had when the job began. Later ones hold nothing from before then. */
  readonly firstCount: number;
}

export interface ReadPlan {
  /** Sorted. */
  readonly topics: readonly string[];
  /** A time, `EARLIEST` or `LATEST`. */
  readonly fromMs: number;
  readonly group: string | undefined;
  readonly skipLost: boolean;
}

type Chunk = SourceChunk<Position, IncomingMessage>;

export async function connectReader(
  client: KafkaClient,
  plan: ReadPlan,
  context: ConnectContext<Position>,
): Promise<TopicReader> {
  let reader: TopicReader | undefined;
  const consumer = await client.consumer(plan.topics[0]!, plan.group, (reason) => reader?.onMirrorFailure(reason));
  reader = new TopicReader(consumer, plan, context);
  return reader;
}

/** One worker's reading of the topics: where each partition starts and stops, and what a missing offset means. */
class TopicReader implements SourceConnection<Position, IncomingMessage> {
  readonly #consumer: Consumer;
  readonly #plan: ReadPlan;
  readonly #context: ConnectContext<Position>;
  readonly #fetcher: Fetcher;
  readonly #mirror: Mirror | undefined;
  readonly #counts = new Map<string, number>();
  readonly #firstCounts = new Map<string, number>();
  /** By topic and time. One question serves all of a topic's partitions, and every later read of this run. */
  readonly #lookups = new Map<string, Promise<number[]>>();
  #hasWarnedOfMirror = false;

  constructor(consumer: Consumer, plan: ReadPlan, context: ConnectContext<Position>) {
    this.#consumer = consumer;
    this.#plan = plan;
    this.#context = context;
    this.#fetcher = new Fetcher(consumer, context.signal);
    this.#mirror = plan.group === undefined ? undefined : new Mirror(consumer);
    for (const [name, position] of context.positions) {
      this.#firstCounts.set(placeOf(name).topic, position.firstCount);
      this.committed(name, position);
    }
  }

  async partitions(): Promise<SourcePartition[]> {
    const partitions: SourcePartition[] = [];
    for (const [nth, topic] of this.#plan.topics.entries()) {
      // A broker that has just started may not know the topic yet.
      const count = Math.max(await this.#consumer.partitionCount(topic), this.#counts.get(topic) ?? 0);
      if (count === 0) {
        const problem = `the Kafka topic "${topic}" does not exist, or this login may not see it`;
        throw new MillraceError("FIX_INPUT", `${problem}; check the name, or create it`);
      }
      this.#counts.set(topic, count);
      if (!this.#firstCounts.has(topic)) this.#firstCounts.set(topic, count);
      for (const place of placesOf(topic, count))
        partitions.push({ name: nameOf(place), share: nth + place.partition });
    }
    return partitions;
  }

  async *read(name: string, position: Position | undefined): AsyncGenerator<Chunk> {
    const place = placeOf(name);
    const firstCount = this.#firstCounts.get(place.topic)!;
    let offset = position?.offset ?? (await this.#startOf(place, firstCount));
    if (!position) yield { position: { offset, firstCount } };
    const until = this.#context.bounded ? await this.#offsetAt(place, LATEST) : Number.POSITIVE_INFINITY;
    if (position && offset > until) throw rewound(name, offset, until);
    while (offset < until) {
      this.#context.signal.throwIfAborted();
      try {
        for await (const { messages, next, isAtEnd: caughtUp } of this.#fetcher.read({ ...place, offset }, until)) {
          const hasMoved = next !== offset;
          offset = next;
          yield hasMoved ? { messages, position: { offset, firstCount }, caughtUp } : { caughtUp };
        }
      } catch (failure) {
        if (!(failure instanceof OffsetMissing)) throw failure;
        offset = this.#skipLost(name, failure);
        yield { position: { offset, firstCount } };
      }
    }
  }

  committed(name: string, { offset }: Position): void {
    this.#mirror?.note({ ...placeOf(name), offset });
  }

  async hasMore(name: string, position: Position | undefined): Promise<boolean> {
    const place = placeOf(name);
    return (await this.#offsetAt(place, LATEST)) > (position?.offset ?? (await this.#offsetAt(place, EARLIEST)));
  }

  async close(): Promise<void> {
    this.#mirror?.close();
    await this.#consumer.close();
  }

  onMirrorFailure(reason: string): void {
    this.#mirror?.repeat();
    if (this.#hasWarnedOfMirror) return;
    this.#hasWarnedOfMirror = true;
    const problem = `the Kafka group "${this.#plan.group}" did not take the job's offsets: ${reason}`;
    this.#context.warn(`${problem}. Only lag monitors are affected; the group must have no members`);
  }

  async #startOf(place: Place, firstCount: number): Promise<number> {
    const fromMs = place.partition < firstCount ? this.#plan.fromMs : EARLIEST;
    if (fromMs < 0) return this.#offsetAt(place, fromMs);
    // The end is asked for first, so that what arrives between the two questions is not skipped.
    const latest = await this.#offsetAt(place, LATEST);
    const offset = await this.#offsetAt(place, fromMs);
    return offset < 0 ? latest : offset;
  }

  async #offsetAt({ topic, partition }: Place, timeMs: number): Promise<number> {
    const count = this.#counts.get(topic)!;
    const question = `${topic}/${count}/${timeMs}`;
    const lookup = this.#lookups.get(question) ?? this.#consumer.offsetsAt(placesOf(topic, count), timeMs);
    this.#lookups.set(question, lookup);
    try {
      return (await lookup)[partition]!;
    } catch (failure) {
      this.#lookups.delete(question);
      throw failure;
    }
  }

  #skipLost(name: string, { offset, earliest, latest }: OffsetMissing): number {
    if (offset > earliest) throw rewound(name, offset, latest);
    const loss = `Kafka has deleted the offsets ${offset} to ${earliest - 1} of ${name} before this job read them`;
    if (!this.#plan.skipLost) {
      throw new MillraceError(
        "FIX_INPUT",
        `${loss}; to go on without them, run once with \`skipLost\`, and lengthen the topic's retention`,
      );
    }
    this.#context.warn(`${loss}; going on without them`);
    return earliest;
  }
}

function placeOf(name: string): Place {
  const [topic = "", partition] = name.split("/");
  return { topic, partition: Number(partition) };
}

function placesOf(topic: string, count: number): Place[] {
  return Array.from({ length: count }, (_, partition) => ({ topic, partition }));
}

function rewound(name: string, offset: number, latest: number): MillraceError {
  const problem = `Kafka's ${name} ends at the offset ${latest}, but this job has read up to ${offset}`;
  const cause = "this is another cluster, or the topic was made anew or has lost messages";
  const wayOut = "to read it afresh, give the source a new name and add app.drop(OLD_NAME), or use a new state folder";
  return new MillraceError("FIX_INPUT", `${problem}: ${cause}; ${wayOut}`);
}
