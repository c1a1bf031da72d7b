import { randomUUID } from "node:crypto";
import { bufferOf } from "../../model/bytes.js";
import { MillraceError } from "../../model/errors.js";
import type { SinkContext } from "../../model/sink.js";
import type { Batch, Destination, Refusal } from "../kit/sink-destination.js";
import type { PiecePosition } from "../kit/sink-ids.js";
import { type KafkaClient, KafkaFailure, type OutgoingMessage, type Producer } from "./client.js";
import type { StoredMessage } from "./encode.js";

const BATCH_HEADER = "millrace-batch";
/** Far less than the week after which Kafka by default forgets a mark, and a transactional id. */
const RENEW_AFTER_MS = 3_600_000;
/** The most that the headers of a batch and of its one record take, with our own header. */
const FRAMING_BYTES = 200;
const HEADER_FRAMING_BYTES = 10;

export interface WritePlan {
  readonly topic: string;
  readonly transactionalId: string;
  readonly maxMessageBytes: number;
  readonly eventTime: boolean;
  readonly lastBatch: number | undefined;
}

/**
 * Writes each batch in one transaction, together with a mark: a group offset that is the batch's id. The mark is read
 * only after fencing, when nothing that an earlier producer began can change it, and so says exactly what Kafka has.
 */
export class TopicWriter implements Destination {
  readonly #client: KafkaClient;
  readonly #plan: WritePlan;
  readonly #context: SinkContext;
  /** In each mark of this run. */
  readonly #run = randomUUID();
  #producer: Producer | undefined;
  /** Invariant: `#written` <= the last batch that Kafka has <= `#attempted`, unless another run has written. */
  #written: number;
  #attempted: number;
  /** What the last mark said. */
  #lastId = 0;
  /** When this run last wrote a mark. */
  #markedMs: number | undefined;
  #isClosed = false;

  constructor(client: KafkaClient, plan: WritePlan, context: SinkContext) {
    this.#client = client;
    this.#plan = plan;
    this.#context = context;
    this.#written = (context.stored?.written as PiecePosition | undefined)?.id ?? 0;
    this.#attempted = (context.stored?.committed as PiecePosition | undefined)?.id ?? 0;
  }

  connect(): Promise<void> {
    return this.#explaining(() => this.#takeOver());
  }

  lastBatchId(): number {
    return this.#lastId;
  }

  async commit(batch: Batch): Promise<void> {
    if (Date.now() - (this.#markedMs ?? 0) > RENEW_AFTER_MS) await this.connect();
    if (batch.isCommitted(this.#lastId)) return;
    const messages = await this.#messagesOf(batch);
    this.#attempted = Math.max(this.#attempted, batch.id);
    await this.#explaining(() => this.#transact(messages, batch.id));
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    await this.#disconnect();
  }

  async #takeOver(): Promise<void> {
    const { topic, transactionalId } = this.#plan;
    await this.#disconnect();
    const producer = await this.#client.producer(topic, transactionalId);
    this.#producer = producer;
    if (this.#isClosed) return this.#disconnect();
    if ((await producer.partitionCount()) === 0) {
      if (this.#markedMs !== undefined) throw new KafkaFailure("passing", `the topic "${topic}" is not known`);
      const problem = `the Kafka topic "${topic}" does not exist, or this login may not see it`;
      throw new MillraceError("FIX_OUTPUT", `${problem}; check the name, or create it`);
    }
    const mark = await producer.readMark();
    if (mark && this.#markedMs !== undefined && mark.metadata !== this.#run) {
      const problem = `another run has taken over the Kafka transactional id "${transactionalId}"`;
      throw new MillraceError(
        "STOP_OTHER_RUN",
        `${problem}; run one copy of a job, and give other jobs another \`transactionalId\``,
      );
    }
    const id = mark?.offset ?? this.#idWithoutMark();
    this.#lastId = id;
    // Any other id is about to be refused, and must not cost the job that it belongs to its place.
    if (id === 0 || (this.#written <= id && id <= this.#attempted)) await this.#transact([], id);
  }

  /** The mark has expired, or there has been none. */
  #idWithoutMark(): number {
    const { topic, transactionalId, lastBatch } = this.#plan;
    const restoration = this.#markedMs === undefined ? this.#context.restoration : undefined;
    if (restoration?.outputs === "new") return 0;
    const missing = `Kafka has no offset of the group "${transactionalId}", which tells what "${topic}" has taken`;
    if (this.#written === this.#attempted && !restoration) {
      if (this.#written > 0) this.#context.warn(`${missing}. Nothing was in flight, so the job goes on`);
      return this.#written;
    }
    if (lastBatch !== undefined) return lastBatch;
    const doubt = `It may have expired, and the batches after ${this.#written} may or may not have been written`;
    const wayOut = `Find the highest "${BATCH_HEADER}" header among the topic's committed messages, and run once with that as \`lastBatch\`, or with ${this.#written} if none is higher`;
    throw new MillraceError("FIX_OUTPUT", `${missing}. ${doubt}. ${wayOut}`);
  }

  async #transact(messages: readonly OutgoingMessage[], id: number): Promise<void> {
    if (!this.#producer) throw new KafkaFailure("passing", "the connection is closed");
    await this.#producer.transact(messages, { offset: id, metadata: this.#run });
    this.#lastId = id;
    this.#written = Math.max(this.#written, id);
    this.#markedMs = Date.now();
  }

  async #messagesOf({ id, content, refused, refuse }: Batch): Promise<OutgoingMessage[]> {
    const { maxMessageBytes, eventTime } = this.#plan;
    const timestamps = eventTime ? content.stamps().timestamps : undefined;
    const batchHeaders = [{ [BATCH_HEADER]: Buffer.from(String(id)) }];
    const messages: OutgoingMessage[] = [];
    const refusals: Refusal[] = [];
    content.values<StoredMessage>().forEach(([storedKey, storedValue, own], index) => {
      if (refused.has(index)) return;
      const key = storedKey === null ? null : bufferOf(storedKey);
      const value = storedValue === null ? null : bufferOf(storedValue);
      let sizeBytes = FRAMING_BYTES + (key?.length ?? 0) + (value?.length ?? 0);
      for (const [name, bytes] of own ?? [])
        sizeBytes += HEADER_FRAMING_BYTES + Buffer.byteLength(name) + Buffer.byteLength(bytes);
      const timestamp = timestamps?.[index];
      if (sizeBytes > maxMessageBytes) {
        const error = `its message takes ${sizeBytes} bytes, and \`maxMessageBytes\` is ${maxMessageBytes}`;
        refusals.push({ index, error, value: storedValue });
      } else if (timestamp !== undefined && timestamp <= 0) {
        refusals.push({ index, error: "a Kafka timestamp must be after 1970-01-01T00:00:00Z", value: storedValue });
      } else {
        const headers = own
          ? [...own.map(([name, bytes]) => ({ [name]: bufferOf(bytes) })), ...batchHeaders]
          : batchHeaders;
        messages.push({ key, value, timestamp, headers });
      }
    });
    if (refusals.length > 0) await refuse(refusals);
    return messages;
  }

  async #disconnect(): Promise<void> {
    const producer = this.#producer;
    this.#producer = undefined;
    await producer?.close();
  }

  /** Makes final what another attempt cannot mend. */
  async #explaining(work: () => Promise<void>): Promise<void> {
    try {
      await work();
    } catch (failure) {
      if (!(failure instanceof KafkaFailure) || failure.kind === "passing") throw failure;
      const { topic, transactionalId } = this.#plan;
      const wayOut =
        failure.kind === "refused"
          ? "set `maxMessageBytes` to the topic's limit, or change the topic's settings so that it takes the messages"
          : `check \`tls\` and \`sasl\`, and that the login may use the topic, and "${transactionalId}" as a transactional id and a group`;
      throw new MillraceError("FIX_OUTPUT", `cannot write to Kafka's ${topic}: ${failure.message}; ${wayOut}`);
    }
  }
}
