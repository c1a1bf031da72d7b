import { createRequire } from "node:module";
import { loadPeer } from "../../kit/peer.js";
import type { IncomingMessage, OutgoingMessage, Place, PlaceOffset } from "../client.js";
import type { Properties } from "../cluster.js";

const PACKAGE = "@confluentinc/kafka-javascript";

export interface NativeError {
  readonly code?: number;
  readonly message: string;
  /** `"kafka"` or `"local"`, except when a producer cannot be made: it then holds the start of the message. */
  readonly origin?: string;
  readonly isRetriable?: boolean;
}

export type Callback<T = void> = (error: NativeError | null | undefined, result: T) => void;

export interface Metadata {
  readonly topics: readonly { readonly name: string; readonly partitions: readonly unknown[] }[];
}

export interface MetadataRequest {
  readonly topic: string;
  readonly allTopics: false;
  readonly timeout: number;
}

/** The part of the package's callback API that is used. Declared here, so that Millrace compiles without it. */
export interface NativeClient {
  connect(request: MetadataRequest, done: Callback<Metadata>): void;
  isConnected(): boolean;
  getMetadata(request: MetadataRequest, done: Callback<Metadata>): void;
  on(event: "event.log", listener: (entry: { readonly fac: string; readonly message: string }) => void): void;
  on(event: "event.error", listener: () => void): void;
  on(event: "partition.eof", listener: (end: PlaceOffset) => void): void;
  on(event: "offset.commit", listener: (error: NativeError | null | undefined) => void): void;
}

export interface NativeConsumer extends NativeClient {
  setDefaultConsumeTimeout(timeoutMs: number): void;
  incrementalAssign(from: readonly PlaceOffset[]): void;
  incrementalUnassign(places: readonly Place[]): void;
  consume(maxMessages: number, done: Callback<IncomingMessage[]>): void;
  offsetsForTimes(times: readonly PlaceOffset[], timeoutMs: number, done: Callback<(PlaceOffset | Error)[]>): void;
  commit(offsets: readonly PlaceOffset[]): void;
  committed(
    places: readonly Place[],
    timeoutMs: number,
    done: Callback<({ readonly offset?: number; readonly metadata?: string } | Error)[]>,
  ): void;
  disconnect(done: () => void): void;
}

export interface NativeProducer extends NativeClient {
  initTransactions(timeoutMs: number, done: Callback): void;
  beginTransaction(done: Callback): void;
  produce(
    topic: string,
    partition: null,
    value: Buffer | null,
    key: Buffer | null,
    timestamp: number | undefined,
    opaque: undefined,
    headers: OutgoingMessage["headers"],
  ): void;
  sendOffsetsToTransaction(
    offsets: readonly PlaceOffset[],
    group: NativeConsumer,
    timeoutMs: number,
    done: Callback,
  ): void;
  commitTransaction(timeoutMs: number, done: Callback): void;
  abortTransaction(timeoutMs: number, done: Callback): void;
  disconnect(flushMs: number, done: () => void): void;
}

export interface Binding {
  readonly KafkaConsumer: new (properties: Properties) => NativeConsumer;
  readonly Producer: new (properties: Properties) => NativeProducer;
}

export function loadBinding(): Promise<Binding> {
  return loadPeer(PACKAGE, "millrace/kafka", async () => createRequire(import.meta.url)(PACKAGE) as Binding);
}
