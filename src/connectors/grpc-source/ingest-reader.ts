import { quoted, quotedList } from "../../formats/input/fault.js";
import { Texts } from "../../formats/input/texts.js";
import type { BadRecord, SourceBatch, SourceContext, SourceReader, SourceStatus } from "../../model/source.js";
import { type IngestAnswer, type IngestRequest, type Intake, Refusal, type Series } from "../../rpc/ingest/intake.js";
import { MAX_NAME_LENGTH, MAX_PRODUCERS } from "../../rpc/ingest/limits.js";
import { IdSet } from "./id-set/id-set.js";
import type { CheckedOptions } from "./options.js";
import { Producer, type SequencePosition } from "./producer.js";
import { type Records, RequestParser } from "./request-parser.js";
import { WaitingLine } from "./waiting-line.js";

/** With this much unanswered, streams wait. Single requests are refused at twice as much, so streams cannot starve them. */
const QUEUE_BYTES = 32 << 20;
const REQUEST_OVERHEAD_BYTES = 1024;
/** With this much parsed and not polled, requests wait as bytes. As objects they would outlive the young heap. */
const PARSED_BYTES = 128 << 10;

/** What is kept of a request until its commit. Its records are not, so that they are collected while they are young. */
interface Pending {
  readonly sizeBytes: number;
  resolve(answer: IngestAnswer): void;
  reject(error: unknown): void;
}

/** A request that has not been checked yet. */
interface Arrival {
  readonly producer: string;
  readonly request: IngestRequest;
  readonly series: Series | undefined;
  readonly pending: Pending;
}

/** A request that has passed every check. */
interface Admitted {
  readonly records: Records;
  readonly ids: Texts;
  readonly key: IngestRequest["key"];
  /** How many of its first records the producer's sequence had already. */
  readonly repeated: number;
  readonly position: SequencePosition;
  readonly watermarkMs: number | undefined;
  readonly pending: Pending;
}

interface Partition {
  readonly producer: Producer;
  readonly queue: Admitted[];
}

/** Queues requests by producer, hands the engine what is new in each, and answers once that is committed. */
export class IngestReader<T> implements SourceReader<T>, Intake {
  /** The engine also requires that there is one partition. Whoever joins later is due no earlier than the watermark. */
  readonly sole = true;
  readonly live = true;
  closed = false;
  readonly #options: CheckedOptions<T>;
  readonly #wake: () => void;
  readonly #parser: RequestParser<T>;
  readonly #ids: IdSet;
  readonly #partitions = new Map<string, Partition>();
  readonly #arrivals = new WaitingLine<Arrival>();
  readonly #unanswered = new Set<Pending>();
  #names: readonly string[];
  #unansweredBytes = 0;
  #parsedBytes = 0;
  #waitingForRoom: (() => void)[] = [];

  constructor(options: CheckedOptions<T>, { positions, state, prepare, wake }: SourceContext) {
    this.#options = options;
    this.#wake = wake;
    this.#parser = new RequestParser(options, prepare);
    this.#ids = new IdSet(state, { horizonMs: options.idHorizonMs, filterBytes: options.idFilterBytes });
    this.#names = options.producers ?? [...positions.keys()];
    for (const name of this.#names) {
      const producer = new Producer(name, positions.get(name) as SequencePosition | undefined);
      this.#partitions.set(name, { producer, queue: [] });
    }
  }

  submit(request: IngestRequest, series?: Series): Promise<IngestAnswer> {
    return new Promise((resolve, reject) => {
      if (this.closed || this.#unansweredBytes >= 2 * QUEUE_BYTES) {
        if (series) series.isBroken = true;
        throw this.closed ? stopped() : new Refusal("UNAVAILABLE", "the job is behind; send again");
      }
      const pending = { sizeBytes: request.sizeBytes, resolve, reject };
      this.#unanswered.add(pending);
      this.#unansweredBytes += pending.sizeBytes + REQUEST_OVERHEAD_BYTES;
      this.#arrivals.add({ producer: request.producer, request, series, pending });
      // A new producer holds the watermark from the moment that it comes, so it does not wait in line.
      this.#admitUpTo(this.#partitions.has(request.producer) ? PARSED_BYTES : Number.POSITIVE_INFINITY);
    });
  }

  async room(): Promise<void> {
    while (!this.closed && this.#unansweredBytes >= QUEUE_BYTES) {
      await new Promise<void>((resolve) => this.#waitingForRoom.push(resolve));
    }
  }

  partitions(): readonly string[] {
    return this.#names;
  }

  poll(name: string): SourceBatch<T> | SourceStatus {
    const { queue } = this.#partitions.get(name)!;
    while (queue.length === 0 && this.#arrivals.hasOneOf(name)) this.#admitNext();
    const admitted = queue.shift();
    if (!admitted) return "empty";
    const { records, ids, key, repeated, position, pending } = admitted;
    this.#parsedBytes -= pending.sizeBytes;
    this.#admitUpTo(PARSED_BYTES);
    const use = key && this.#useOf(key);
    const fresh = use && use !== "first" ? [] : this.#ids.addAll(ids, repeated, Date.now());
    const pick = <Item>(all: Item[]): Item[] => (fresh.length === all.length ? all : fresh.map((index) => all[index]!));
    const answer = answerOf(name, fresh.length, ids.length - fresh.length, position);
    return {
      values: pick(records.values) as T[],
      prepared: true,
      timestamps: records.timestamps && pick(records.timestamps),
      watermark: admitted.watermarkMs,
      sizeBytes: pending.sizeBytes,
      position,
      // Duplicates wait too: their originals may be in the commit that is in flight.
      committed: () =>
        use === "other content" ? this.#release(pending).reject(reused()) : this.#release(pending).resolve(answer),
      locate: (index) => blame(pending, this.#options.owner, name, fresh[index]!),
    };
  }

  async close(): Promise<void> {
    this.closed = true;
    for (const pending of this.#unanswered) pending.reject(stopped());
    this.#makeRoom();
  }

  #admitUpTo(parsedBytes: number): void {
    while (!this.#arrivals.isEmpty && this.#parsedBytes < parsedBytes) this.#admitNext();
  }

  #admitNext(): void {
    const { request, series, pending } = this.#arrivals.take();
    try {
      if (series?.isBroken) throw new Refusal("UNAVAILABLE", "another request of the stream was refused");
      this.#admit(request, pending);
    } catch (error) {
      if (series) series.isBroken = true;
      this.#release(pending).reject(error);
    }
  }

  /** Throws a `Refusal`, and then has kept nothing. */
  #admit(request: IngestRequest, pending: Pending): void {
    const { producer: name, ids, key, watermarkMs } = request;
    const known = this.#partitions.get(name);
    const partition = known ?? this.#newPartition(name);
    const records = this.#parser.parse(request, Date.now());
    const repeated = partition.producer.advance(request);
    // Only asking for the next sequence number must not make a partition that holds the watermark back.
    if (!known && ids.length === 0 && watermarkMs === undefined) {
      this.#release(pending).resolve(answerOf(name, 0, 0, { next: 1 }));
      return;
    }
    if (!known) {
      this.#partitions.set(name, partition);
      this.#names = [...this.#names, name];
    }
    partition.queue.push({ records, ids, key, repeated, position: partition.producer.position, watermarkMs, pending });
    this.#parsedBytes += pending.sizeBytes;
    this.#wake();
  }

  #newPartition(name: string): Partition {
    const { producers } = this.#options;
    if (producers) {
      const problem = name === "" ? "the request names no producer" : `there is no producer ${quoted(name)}`;
      throw new Refusal("INVALID_ARGUMENT", `${problem}; the source's producers are ${quotedList(producers)}`);
    }
    if (name.length > MAX_NAME_LENGTH) {
      throw new Refusal("RESOURCE_EXHAUSTED", `a producer's name has at most ${MAX_NAME_LENGTH} characters`);
    }
    if (name !== "" && this.#names.length - (this.#partitions.has("") ? 1 : 0) >= MAX_PRODUCERS) {
      const remedy = "reuse a name, or send ids and name no producer";
      throw new Refusal("RESOURCE_EXHAUSTED", `the source has its limit of ${MAX_PRODUCERS} producers; ${remedy}`);
    }
    return { producer: new Producer(name), queue: [] };
  }

  /** A key is stored as two ids, which come and go together: its name, and its name with its content. */
  #useOf({ name, digest }: NonNullable<IngestRequest["key"]>): "first" | "repeat" | "other content" {
    const [bare, withContent] = [`\n${name}`, `${digest}\n${name}`];
    const nowMs = Date.now();
    if (this.#ids.has(bare, nowMs)) return this.#ids.has(withContent, nowMs) ? "repeat" : "other content";
    this.#ids.addAll(Texts.of([bare, withContent]), 0, nowMs);
    return "first";
  }

  /** The caller is about to answer. */
  #release(pending: Pending): Pending {
    this.#unanswered.delete(pending);
    this.#unansweredBytes -= pending.sizeBytes + REQUEST_OVERHEAD_BYTES;
    if (this.#unansweredBytes < QUEUE_BYTES) this.#makeRoom();
    return pending;
  }

  #makeRoom(): void {
    for (const resume of this.#waitingForRoom.splice(0)) resume();
  }
}

function answerOf(producer: string, accepted: number, duplicates: number, { next }: SequencePosition): IngestAnswer {
  return { accepted, duplicates, nextSequence: producer === "" ? 0 : next };
}

/**
 * The engine rejects no admitted record, so it asks where one stands only when a handler has thrown on it. The
 * refusal is final, or the sender's retries would stop the job again each time it restarts.
 */
function blame(pending: Pending, owner: string, producer: string, index: number): Omit<BadRecord, "reason"> {
  const problem = `the pipeline threw on it and has stopped; ${owner}'s \`schema\` refuses such records in time`;
  pending.reject(new Refusal("FAILED_PRECONDITION", problem, index));
  return { file: producer === "" ? "a request" : `a request of ${quoted(producer)}`, line: index + 1, text: "" };
}

function reused(): Refusal {
  return new Refusal("FAILED_PRECONDITION", "this Idempotency-Key has been used for another body; give each its own");
}

function stopped(): Refusal {
  return new Refusal("UNAVAILABLE", "the source has stopped");
}
