import { KafkaFailure, type Mark, type OutgoingMessage, type Producer } from "../client.js";
import type { Callback, NativeConsumer, NativeError, NativeProducer } from "./binding.js";
import { CALL_TIMEOUT_MS, CODES, type Connection, type NativeFailure } from "./connection.js";

/** A step is given up after about as long as Kafka keeps a transaction open. */
const MAX_RESUMES = 12;

/** An empty buffer has no address, which the binding takes for null: an empty value would become a tombstone. */
const EMPTY = Buffer.alloc(1).subarray(0, 0);
const addressed = (bytes: Buffer | null): Buffer | null => (bytes?.length === 0 ? EMPTY : bytes);

export class ConfluentProducer implements Producer {
  readonly #topic: string;
  readonly #writer: Connection<NativeProducer>;
  /** A consumer that reads nothing: the client has no other way to name a group. */
  readonly #group: Connection<NativeConsumer>;

  constructor(topic: string, writer: Connection<NativeProducer>, group: Connection<NativeConsumer>) {
    this.#topic = topic;
    this.#writer = writer;
    this.#group = group;
  }

  async open(): Promise<void> {
    await this.#writer.open(this.#topic);
    await this.#group.open(this.#topic);
    await this.#step((done) => this.#writer.native.initTransactions(CALL_TIMEOUT_MS, done));
  }

  partitionCount(): Promise<number> {
    return this.#writer.partitionCount(this.#topic);
  }

  async readMark(): Promise<Mark | undefined> {
    const place = { topic: this.#topic, partition: 0 };
    const [found] = await this.#group.call<(Partial<Mark> | Error)[]>((done) =>
      this.#group.native.committed([place], CALL_TIMEOUT_MS, done),
    );
    if (!found) throw new KafkaFailure("passing", "the group's coordinator gave no answer");
    if (found instanceof Error) throw this.#group.failure(found);
    const { offset = -1, metadata = "" } = found;
    return offset < 0 ? undefined : { offset, metadata };
  }

  async transact(messages: Iterable<OutgoingMessage>, mark: Mark): Promise<void> {
    const { native } = this.#writer;
    const topic = this.#topic;
    await this.#writer.callAtOnce((done) => native.beginTransaction(done));
    try {
      for (const { key, value, timestamp, headers } of messages) {
        native.produce(topic, null, addressed(value), addressed(key), timestamp, undefined, headers);
      }
    } catch (error) {
      await this.#abort();
      throw this.#writer.failure(error as NativeError);
    }
    try {
      const offsets = [{ topic, partition: 0, ...mark }];
      await this.#step((done) => native.sendOffsetsToTransaction(offsets, this.#group.native, CALL_TIMEOUT_MS, done));
      await this.#step((done) => native.commitTransaction(CALL_TIMEOUT_MS, done));
    } catch (failure) {
      if ((failure as KafkaFailure).kind !== "passing") await this.#abort();
      throw failure;
    }
  }

  async close(): Promise<void> {
    // In this order, since the writer's calls use the group's client.
    await this.#writer.close((done) => this.#writer.native.disconnect(0, done));
    await this.#group.close((done) => this.#group.native.disconnect(done));
  }

  /** A step that is slow is waited for as long as the cluster answers. */
  async #step(start: (done: Callback) => void): Promise<void> {
    for (let resumes = 0; ; resumes++) {
      try {
        return await this.#writer.call(start);
      } catch (failure) {
        const { code, isResumable } = failure as NativeFailure;
        if (code !== CODES.timedOut || !isResumable || resumes === MAX_RESUMES) throw failure;
      }
      await this.partitionCount();
    }
  }

  /** Only so that readers need not wait: the next producer, or the coordinator, would abort it too. */
  async #abort(): Promise<void> {
    await this.#writer.call((done) => this.#writer.native.abortTransaction(CALL_TIMEOUT_MS, done)).catch(() => {});
  }
}
