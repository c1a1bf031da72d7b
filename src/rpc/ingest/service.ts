import { PassThrough, type Writable } from "node:stream";
import type { ServerUnaryCall, ServiceError, StatusObject } from "@grpc/grpc-js";
import { Metadata, status } from "@grpc/grpc-js";
import type { millrace } from "../../generated/rpc.js";
import type { SourceStage } from "../../model/topology.js";
import type { Connections } from "../connections.js";
import { asRelayed, ConnectorOwners, relayResponses } from "../connector-owner.js";
import { isCallFailure, type RpcService, statusOf, unary } from "../method.js";
import type { ServedJob } from "../served-job.js";
import { Answers, type StreamCall } from "./answers.js";
import { decodeRequest } from "./decode-request.js";
import { type IngestRequest, type IngestSource, type Intake, Refusal } from "./intake.js";
import { RECORD_TRAILER, SEND, SEND_STREAM } from "./protocol.js";

const FORWARD_TIMEOUT_MS = 30_000;

type Response = millrace.v1.ISendResponse;
type UnaryCall = ServerUnaryCall<Uint8Array, Response>;

export function ingestService(job: ServedJob, connections: Connections): RpcService {
  const ingest = new Ingest(job, connections);
  const streams = new Set<Answers>();
  return {
    definition: { send: SEND, sendStream: SEND_STREAM },
    implementation: {
      send: unary((_, call: UnaryCall) => ingest.send(call), failureOf),
      async sendStream(call: StreamCall): Promise<void> {
        const answers = new Answers(call);
        streams.add(answers);
        answers.end(
          await ingest.sendStream(call, answers).catch((error: unknown) => failureOf(answers.refusal ?? error)),
        );
        streams.delete(answers);
      },
    },
    close(): void {
      const stopping = new Refusal("UNAVAILABLE", "the job is stopping");
      for (const answers of streams) answers.end(failureOf(answers.refusal ?? stopping));
    },
  };
}

class Ingest {
  readonly #owners: ConnectorOwners<"source">;
  readonly #connections: Connections;

  constructor(job: ServedJob, connections: Connections) {
    this.#owners = new ConnectorOwners("source", job, connections);
    this.#connections = connections;
  }

  async send(call: UnaryCall): Promise<Response> {
    const request = decodeRequest(call.request);
    const stage = this.#owners.named(request.source);
    const owner = this.#owners.remote(stage, call);
    if (!owner) return this.#intakeOf(stage).submit(request);
    const { address, metadata } = owner;
    return owner.unlessReplaced(this.#connections.call(address, SEND, call.request, FORWARD_TIMEOUT_MS, metadata));
  }

  /** The first request says where the whole stream goes. */
  async sendStream(call: StreamCall, answers: Answers): Promise<StatusObject | undefined> {
    // An iterator over the call itself would destroy it on "error", before the status that this sets has left.
    const incoming = call.pipe(new PassThrough({ objectMode: true, highWaterMark: 1 }));
    call.on("close", () => incoming.destroy());
    const requests: AsyncIterableIterator<Uint8Array> = incoming.iterator({ destroyOnReturn: false });
    const first = await requests.next();
    if (first.done) return undefined;
    const request = decodeRequest(first.value);
    const stage = this.#owners.named(request.source);
    const owner = this.#owners.remote(stage, call);
    if (owner) {
      await requests.return?.();
      const forwarded = this.#connections.duplex(owner.address, SEND_STREAM, owner.metadata);
      forwarded.write(first.value);
      incoming.pipe<Writable>(forwarded);
      return relayResponses(owner, forwarded, call);
    }
    const intake = this.#intakeOf(stage);
    const series = { isBroken: false };
    const take = async (next: IngestRequest): Promise<void> => {
      if (this.#owners.named(next.source) !== stage) {
        throw new Refusal("INVALID_ARGUMENT", "a stream's requests are all for one source; open one for each");
      }
      await intake.room();
      await answers.room();
      answers.add(intake.submit(next, series), next.ids.length);
    };
    const reading = async (): Promise<void> => {
      try {
        await take(request);
        for await (const bytes of requests) await take(decodeRequest(bytes));
      } finally {
        await answers.written;
      }
    };
    await Promise.race([reading(), answers.failure]);
    return undefined;
  }

  #intakeOf(stage: SourceStage): Intake {
    const intake = (stage.source as IngestSource<unknown>).intake();
    if (!intake) throw this.#owners.down(stage);
    return intake;
  }
}

function failureOf(error: unknown): Partial<StatusObject> {
  if (isCallFailure(error)) return asRelayed(error as ServiceError);
  if (!(error instanceof Refusal)) return statusOf(error);
  const metadata = new Metadata();
  if (error.record !== undefined) metadata.set(RECORD_TRAILER, String(error.record));
  return { ...statusOf(error), code: status[error.status], metadata };
}
