import type { Writable } from "node:stream";
import { type ClientReadableStream, Metadata, type StatusObject, status } from "@grpc/grpc-js";
import type { SinkStage, SourceStage } from "../model/topology.js";
import { wasReset } from "./call-failure.js";
import type { Connections } from "./connections.js";
import { forwardingMetadata, isForwarded, unlessMoved } from "./forwarding.js";
import { RpcError } from "./method.js";
import type { ServedJob } from "./served-job.js";

type Stages = { source: SourceStage; sink: SinkStage };

/** The process that runs a gRPC source or sink, when that is not this one. */
export interface RemoteOwner {
  readonly address: string;
  /** What the forwarded call must be made with. */
  readonly metadata: Metadata;
  /** Rejects when another process has the stage, unless `work` has ended by then. */
  unlessReplaced<T>(work: Promise<T>): Promise<T>;
}

/** Finds the gRPC sources or sinks of a job. Each is served by the first shard of its stage. */
export class ConnectorOwners<Kind extends keyof Stages> {
  readonly #kind: Kind;
  readonly #job: ServedJob;
  readonly #connections: Connections;
  readonly #stages: Stages[Kind][];

  constructor(kind: Kind, job: ServedJob, connections: Connections) {
    this.#kind = kind;
    this.#job = job;
    this.#connections = connections;
    this.#stages = job.topology.stages.filter((stage): stage is Stages[Kind] => {
      if (stage.kind === "computation" || stage.kind !== kind) return false;
      return (stage.kind === "source" ? stage.source : stage.sink).settings.connector === "grpc";
    });
  }

  /** An empty name means the only one. */
  named(name: string): Stages[Kind] {
    const stages = this.#stages;
    const stage = name === "" && stages.length === 1 ? stages[0] : stages.find((stage) => stage.name === name);
    if (stage) return stage;
    const kind = this.#kind;
    if (stages.length === 0) throw new RpcError(status.NOT_FOUND, `this job has no gRPC ${kind}`);
    const problem = name === "" ? `name a ${kind}` : `no gRPC ${kind} is named ${JSON.stringify(name)}`;
    throw new RpcError(status.NOT_FOUND, `${problem}; the job has ${stages.map((stage) => stage.name).join(", ")}`);
  }

  /** Undefined when the stage runs in this process. */
  remote(stage: Stages[Kind], call: { readonly metadata: Metadata }): RemoteOwner | undefined {
    const { directory } = this.#job;
    const shard = this.#shardOf(stage);
    if (directory.isLocal(shard)) return undefined;
    const address = directory.addressOf(shard);
    if (address === undefined || isForwarded(call)) throw this.down(stage);
    return {
      address,
      metadata: forwardingMetadata(this.#connections),
      unlessReplaced: (work) =>
        unlessMoved(
          work,
          address,
          () => directory.addressOf(this.#shardOf(stage)),
          () => this.down(stage),
        ),
    };
  }

  down({ name }: Stages[Kind]): RpcError {
    return new RpcError(status.UNAVAILABLE, `the ${this.#kind} ${JSON.stringify(name)} is not running; try again`);
  }

  #shardOf({ name }: Stages[Kind]): string {
    return this.#job.layout.get(name)![0]!;
  }
}

/** Passes the owner's responses on, at the caller's pace, and then resolves with the status that they ended in. */
export async function relayResponses(
  owner: RemoteOwner,
  forwarded: ClientReadableStream<unknown>,
  caller: Writable,
): Promise<StatusObject> {
  caller.on("cancelled", () => forwarded.cancel());
  forwarded.pipe(caller, { end: false });
  try {
    const ending = await owner.unlessReplaced(endingOf(forwarded));
    return ending.code === status.OK ? ending : asRelayed(ending);
  } catch (error) {
    forwarded.unpipe(caller).resume().cancel();
    throw error;
  }
}

/** A stream's status, once all that came before it has been read. Precondition: something reads the stream. */
export async function endingOf(call: ClientReadableStream<unknown>): Promise<StatusObject> {
  call.on("error", () => {}); // The status says the same.
  const [ending] = await Promise.all([
    new Promise<StatusObject>((resolve) => call.on("status", resolve)),
    new Promise((resolve) => call.on("end", resolve)),
  ]);
  return ending;
}

/** To the caller, a broken connection to the owner means that the stage is down. */
export function asRelayed({ code, details, metadata }: StatusObject): StatusObject {
  const broke = [status.CANCELLED, status.DEADLINE_EXCEEDED].includes(code) || wasReset(details);
  const trailers = new Metadata();
  for (const [name, value] of Object.entries(metadata.getMap()))
    if (name.startsWith("millrace-")) trailers.set(name, value);
  return { code: broke ? status.UNAVAILABLE : code, details, metadata: trailers };
}
