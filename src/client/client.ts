import { SEND } from "../rpc/ingest/protocol.js";
import { getKey, listKeys } from "../rpc/query/client.js";
import { MAX_PAGE_SIZE } from "../rpc/query/protocol.js";
import { type OutgoingRecord, type Receipt, RequestBuilder, type SendOptions } from "./request-builder.js";
import { retrying } from "./retry.js";
import { type ClientOptions, openRoute } from "./route.js";
import { BatchingSender, type Sender } from "./sender.js";
import { type SubscribeOptions, type Subscription, subscription } from "./subscription.js";

const ATTEMPT_TIMEOUT_MS = 30_000;

/**
 * A connection to a running job. Every call is retried while the job is out of reach, and takes effect once.
 *
 * @example
 * const client = connect("127.0.0.1:7400");
 * await client.send([{ id: "click-1", value: { user: "ada" } }]);
 * client.close();
 */
export interface Client {
  /** Sends up to 10,000 records, all or none, and resolves once they are committed. A `watermark` follows them. */
  send<T>(
    records: Iterable<OutgoingRecord<T>>,
    options?: SendOptions & { readonly watermark?: number | Date | undefined },
  ): Promise<Receipt>;
  /** For many records: batches them, and keeps several requests under way. */
  sender<T>(options?: SendOptions): Sender<T>;
  subscribe<T>(options?: SubscribeOptions): Subscription<T>;
  /** One key's committed state or total. `stage` is by default the only one that has state. */
  get<T>(key: string, options?: { readonly stage?: string | undefined }): Promise<T | undefined>;
  /** Every key of a stage with its committed value, read a page at a time. */
  list<T>(options?: { readonly stage?: string | undefined }): AsyncIterable<{ key: string; value: T }>;
  /** Ends subscriptions, and fails senders that have not been flushed. */
  close(): void;
}

/**
 * Makes a client for the job that listens at HOST:PORT. It connects on first use. For a cluster, give a list of its
 * workers: the client keeps to one until that fails. For a job that may come back at another address, give a function,
 * which is asked before each attempt.
 *
 * @example
 * const cluster = connect(["10.0.0.1:7400", "10.0.0.2:7400"], { security: { token } });
 * const client = connect(() => readFile("state/address", "utf8"));
 */
export function connect(
  address: string | readonly string[] | (() => string | Promise<string>),
  options: ClientOptions = {},
): Client {
  const { route, close } = openRoute(address, options);
  const { connections, generation } = route;
  return {
    async send(records, { watermark, ...destination } = {}): Promise<Receipt> {
      const request = new RequestBuilder(destination);
      for (const record of records) request.add(record);
      if (watermark !== undefined) request.setWatermark(watermark);
      const { bytes } = request.take();
      const answer = await retrying(route, (at) =>
        connections.call(
          at,
          SEND,
          bytes,
          ATTEMPT_TIMEOUT_MS,
          generation.showIn(connections.metadata()),
          generation.learn,
        ),
      );
      return { accepted: answer.accepted, duplicates: answer.duplicates };
    },
    sender: (destination = {}) => new BatchingSender(route, destination),
    subscribe: (start = {}) => subscription(route, start),
    get: <T>(key: string, { stage }: { stage?: string } = {}) =>
      retrying(route, (at) => getKey(connections, at, { stage, key })) as Promise<T | undefined>,
    async *list<T>({ stage }: { stage?: string } = {}): AsyncGenerator<{ key: string; value: T }> {
      let pageToken: string | undefined;
      do {
        const page = await retrying(route, (at) =>
          listKeys(connections, at, { stage, pageToken, pageSize: MAX_PAGE_SIZE }),
        );
        yield* page.entries as { key: string; value: T }[];
        pageToken = page.nextPageToken;
      } while (pageToken);
    },
    close,
  };
}
