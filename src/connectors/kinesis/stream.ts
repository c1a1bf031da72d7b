import type { _Record, GetShardIteratorInput, Kinesis } from "@aws-sdk/client-kinesis";
import { messageOf } from "../../model/errors.js";
import { type AwsConnection, clientConfig, SOCKET_LIMITS } from "../aws/connection.js";
import { nameOf, Outage } from "../aws/failures.js";
import { Requests, type Send } from "../aws/requests.js";
import { loadPeer } from "../kit/peer.js";
import { streamLabel } from "./stream-name.js";

export interface StreamSummary {
  /** Tells a stream from an earlier one of the same name. */
  readonly createdMs: number;
  readonly retentionMs: number;
  /** Of a record's data and partition key together. */
  readonly recordLimitBytes: number;
}

export interface Shard {
  readonly id: string;
  readonly parents: readonly string[];
  /** It has been split or merged, and takes no more records. */
  readonly isClosed: boolean;
}

export type ShardStart = Pick<GetShardIteratorInput, "ShardIteratorType" | "StartingSequenceNumber" | "Timestamp">;

export interface Page {
  /** There may be none, although more follow. */
  readonly records: readonly _Record[];
  /** How far the page's end is behind the shard's. */
  readonly behindMs: number;
  /** Undefined at the end of a closed shard. */
  readonly next: string | undefined;
}

export interface Entry {
  readonly PartitionKey: string;
  readonly Data: Uint8Array;
}

/** The requests that Millrace makes of Kinesis. Each is one attempt, which fails as `awsError` says. */
export class KinesisStream {
  readonly label: string;
  readonly #client: Kinesis;
  readonly #requests: Requests;
  readonly #role: "read" | "write to";
  /** Another account's stream has to be named by its ARN in every request. */
  readonly #byArn: { readonly StreamARN?: string };
  readonly #named: { readonly StreamARN?: string; readonly StreamName?: string };

  static async open(name: string, connection: AwsConnection, role: "read" | "write to"): Promise<KinesisStream> {
    const sdk = await loadPeer("@aws-sdk/client-kinesis", "Kinesis", () => import("@aws-sdk/client-kinesis"));
    // The SDK's default here is HTTP/2 with a new connection for each request, which emulators do not speak.
    const http = await loadPeer("@smithy/node-http-handler", "Kinesis", () => import("@smithy/node-http-handler"));
    const region = connection.region ?? (name.startsWith("arn:") ? name.split(":")[3] : undefined);
    const requestHandler = new http.NodeHttpHandler(SOCKET_LIMITS);
    const client = new sdk.Kinesis({ ...clientConfig({ ...connection, region }), requestHandler });
    return new KinesisStream(name, client, new Requests(connection), role);
  }

  private constructor(name: string, client: Kinesis, requests: Requests, role: "read" | "write to") {
    this.label = streamLabel(name);
    this.#client = client;
    this.#requests = requests;
    this.#role = role;
    this.#byArn = name.startsWith("arn:") ? { StreamARN: name } : {};
    this.#named = this.#byArn.StreamARN ? this.#byArn : { StreamName: name };
  }

  describe(): Promise<StreamSummary> {
    return this.#request(async (send) => {
      const summary = (await this.#client.describeStreamSummary(this.#named, send)).StreamDescriptionSummary!;
      if (summary.StreamStatus === "CREATING") throw new Outage("the stream is still being created");
      return {
        createdMs: summary.StreamCreationTimestamp!.getTime(),
        retentionMs: summary.RetentionPeriodHours! * 3_600_000,
        recordLimitBytes: (summary.MaxRecordSizeInKiB ?? 1024) * 1024,
      };
    });
  }

  /** All that retention has not passed. */
  shards(): Promise<Shard[]> {
    return this.#request(async (send) => {
      const shards: Shard[] = [];
      let NextToken: string | undefined;
      do {
        // A token may not be given together with the stream's name.
        const page = await this.#client.listShards(NextToken ? { NextToken, ...this.#byArn } : this.#named, send);
        for (const { ShardId, ParentShardId, AdjacentParentShardId, SequenceNumberRange } of page.Shards ?? []) {
          const parents = [ParentShardId, AdjacentParentShardId].flatMap((id) => id ?? []);
          shards.push({ id: ShardId!, parents, isClosed: Boolean(SequenceNumberRange?.EndingSequenceNumber) });
        }
        NextToken = page.NextToken;
      } while (NextToken);
      return shards;
    });
  }

  /** It is good for five minutes. */
  iterator(ShardId: string, start: ShardStart): Promise<string> {
    return this.#request(async (send) => {
      try {
        return (await this.#client.getShardIterator({ ...this.#named, ShardId, ...start }, send)).ShardIterator!;
      } catch (error) {
        const isEarly = nameOf(error) === "InvalidArgumentException" && /currentTimestamp/.test(messageOf(error));
        throw isEarly ? new Outage("the time to start from is ahead of the service's clock") : error;
      }
    });
  }

  /** `"expired"` calls for a new iterator, and `"throttled"` for a pause. */
  page(ShardIterator: string, Limit: number): Promise<Page | "expired" | "throttled"> {
    return this.#request(async (send) => {
      try {
        const page = await this.#client.getRecords({ ...this.#byArn, ShardIterator, Limit }, send);
        return { records: page.Records ?? [], behindMs: page.MillisBehindLatest ?? 0, next: page.NextShardIterator };
      } catch (error) {
        if (nameOf(error) === "ExpiredIteratorException") return "expired";
        if (nameOf(error) === "ProvisionedThroughputExceededException") return "throttled";
        throw error;
      }
    });
  }

  /** Whether retention has left a record. */
  has(ShardId: string, StartingSequenceNumber: string): Promise<boolean> {
    return this.#request(async (send) => {
      const at = { ...this.#named, ShardId, ShardIteratorType: "AT_SEQUENCE_NUMBER", StartingSequenceNumber } as const;
      try {
        const { ShardIterator } = await this.#client.getShardIterator(at, send);
        const { Records } = await this.#client.getRecords({ ...this.#byArn, ShardIterator, Limit: 1 }, send);
        return Records?.[0]?.SequenceNumber === StartingSequenceNumber;
      } catch (error) {
        if (nameOf(error) === "InvalidArgumentException") return false;
        throw error;
      }
    });
  }

  /** For each entry, why it was not taken, or undefined if it was. */
  put(entries: readonly Entry[]): Promise<(string | undefined)[]> {
    return this.#request(async (send) => {
      const { Records = [] } = await this.#client.putRecords({ ...this.#named, Records: [...entries] }, send);
      return entries.map((_, index) =>
        Records[index]?.SequenceNumber ? undefined : (Records[index]?.ErrorCode ?? "no answer"),
      );
    });
  }

  close(): void {
    this.#requests.close();
    this.#client.destroy();
  }

  #request<R>(make: (send: Send) => Promise<R>): Promise<R> {
    const code = this.#role === "read" ? "FIX_INPUT" : "FIX_OUTPUT";
    return this.#requests.make(code, `cannot ${this.#role} ${this.label}`, make);
  }
}
