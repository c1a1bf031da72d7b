import { type ServerUnaryCall, status } from "@grpc/grpc-js";
import type { millrace } from "../../generated/rpc.js";
import { MillraceError, messageOf } from "../../model/errors.js";
import type { Topology } from "../../model/topology.js";
import { SLOT_COUNT, slotOf } from "../../state/slots.js";
import { describeFailure, wasReset } from "../call-failure.js";
import type { Connections } from "../connections.js";
import { forwardingMetadata, isForwarded, unlessMoved } from "../forwarding.js";
import { isCallFailure, type Method, RpcError, type RpcService, unary } from "../method.js";
import type { ServedJob } from "../served-job.js";
import { type KeyEntry, keyEntry, sizeBytes } from "./key-entry.js";
import { type Bookmark, bookmarkIn, pageToken } from "./page-token.js";
import { DEFAULT_PAGE_SIZE, GET, LIST, MAX_PAGE_BYTES, MAX_PAGE_SIZE } from "./protocol.js";

const FORWARD_TIMEOUT_MS = 10_000;

type Call = Pick<ServerUnaryCall<unknown, unknown>, "metadata">;

interface Page {
  readonly entries: KeyEntry[];
  readonly nextPageToken: string;
}

export function queryService(job: ServedJob, connections: Connections): RpcService {
  const query = new Query(job, connections);
  return {
    definition: { get: GET, list: LIST },
    implementation: {
      get: unary((request: millrace.v1.GetRequest, call) => query.get(request, call)),
      list: unary((request: millrace.v1.ListRequest, call) => query.list(request, call)),
    },
  };
}

class Query {
  readonly #job: ServedJob;
  readonly #connections: Connections;

  constructor(job: ServedJob, connections: Connections) {
    this.#job = job;
    this.#connections = connections;
  }

  async get(request: millrace.v1.GetRequest, call: Call): Promise<millrace.v1.IGetResponse> {
    const { key, jsonOnly } = request;
    const stage = computationNamed(request.stage, this.#job.topology);
    const shard = this.#job.layout.ownerOf(stage, key);
    if (!this.#job.directory.isLocal(shard)) return this.#forward(shard, GET, { stage, key, jsonOnly }, call);
    const [view] = await fromLocal(shard, () => this.#job.readKeys(shard, stage, [key]));
    return { ...(view && keyEntry(view, jsonOnly)), found: view !== undefined, stage };
  }

  /** Fills the page from one shard after another. */
  async list(request: millrace.v1.ListRequest, call: Call): Promise<Page> {
    const pageSize = request.pageSize || DEFAULT_PAGE_SIZE;
    if (pageSize > MAX_PAGE_SIZE) {
      throw new RpcError(status.INVALID_ARGUMENT, `a page has at most ${MAX_PAGE_SIZE} keys, not ${pageSize}`);
    }
    const stage = computationNamed(request.stage, this.#job.topology);
    const entries: KeyEntry[] = [];
    let token = request.pageToken;
    let from = bookmarkIn(token, stage);
    for (;;) {
      const part = await this.#listShard(from, pageSize - entries.length, request.jsonOnly, call);
      if (entries.length > 0 && sizeBytes([...entries, ...part.entries]) > MAX_PAGE_BYTES) break;
      entries.push(...part.entries);
      token = part.nextPageToken;
      if (token === "" || entries.length === pageSize || isForwarded(call)) break;
      const { endSlot } = this.#job.layout.shardAt(stage, from.slot);
      from = bookmarkIn(token, stage);
      if (from.slot < endSlot) break;
    }
    return { entries, nextPageToken: token };
  }

  async #listShard(from: Bookmark, pageSize: number, jsonOnly: boolean, call: Call): Promise<Page> {
    const { stage } = from;
    const { name: shard, firstSlot, endSlot } = this.#job.layout.shardAt(stage, from.slot);
    const after = from.after !== undefined && slotOf(from.after) >= firstSlot ? from.after : undefined;
    const tokenAfter = (key: string): string => pageToken({ stage, slot: slotOf(key), after: key });
    if (!this.#job.directory.isLocal(shard)) {
      return this.#forward(shard, LIST, { stage, pageSize, jsonOnly, pageToken: pageToken(from) }, call);
    }
    const { views, last } = await fromLocal(shard, () => this.#job.listKeys(shard, stage, after, pageSize));
    const entries: KeyEntry[] = [];
    let pageBytes = 0;
    for (const [index, view] of views.entries()) {
      const entry = keyEntry(view, jsonOnly);
      pageBytes += sizeBytes([entry]);
      if (index > 0 && pageBytes > MAX_PAGE_BYTES) {
        return { entries, nextPageToken: tokenAfter(views[index - 1]!.key) };
      }
      entries.push(entry);
    }
    if (last !== undefined) return { entries, nextPageToken: tokenAfter(last) };
    const next = { stage, slot: endSlot, after: views.at(-1)?.key ?? from.after };
    return { entries, nextPageToken: endSlot === SLOT_COUNT ? "" : pageToken(next) };
  }

  async #forward<Request, Response>(
    shard: string,
    method: Method<Request, unknown, never, Response>,
    request: NoInfer<Request>,
    call: Call,
  ): Promise<Response> {
    if (isForwarded(call)) throw shardDown(shard, "it is not where it was thought to be");
    const { directory } = this.#job;
    const address = directory.addressOf(shard);
    if (address === undefined) throw shardDown(shard, "its process is not running");
    const metadata = forwardingMetadata(this.#connections);
    try {
      const answer = this.#connections.call(address, method, request, FORWARD_TIMEOUT_MS, metadata);
      return await unlessMoved(
        answer,
        address,
        () => directory.addressOf(shard),
        () => new Error("it has moved"),
      );
    } catch (error) {
      if (!isCallFailure(error)) throw shardDown(shard, messageOf(error));
      // INTERNAL is also how grpc-js reports a stream that was reset.
      const isAnswer = error.code === status.INTERNAL && !wasReset(error.details);
      throw isAnswer ? error : shardDown(shard, describeFailure(error, address));
    }
  }
}

function computationNamed(name: string, { stages }: Topology): string {
  const computations = stages.filter((stage) => stage.kind === "computation");
  if (computations.some((stage) => stage.name === name)) return name;
  const chief = computations.filter(({ settings }) => computations.length === 1 || settings.operator !== "dedup");
  if (name === "" && chief.length === 1) return chief[0]!.name;
  const names = computations.map((stage) => stage.name).join(", ");
  const problem = name === "" ? "name a stage" : `no computation is named ${JSON.stringify(name)}`;
  const message =
    names === "" ? "this job has no computation, so it keeps no keys" : `${problem}; the job has ${names}`;
  throw new RpcError(status.NOT_FOUND, message);
}

/** A `MillraceError` is about the state that was read. Any other failure means that the shard is not running. */
async function fromLocal<T>(shard: string, read: () => Promise<T>): Promise<T> {
  try {
    return await read();
  } catch (error) {
    throw MillraceError.is(error) || error instanceof RpcError ? error : shardDown(shard, messageOf(error));
  }
}

function shardDown(shard: string, reason: string): RpcError {
  return new RpcError(status.UNAVAILABLE, `shard ${shard} is down (${reason}); try again`);
}
