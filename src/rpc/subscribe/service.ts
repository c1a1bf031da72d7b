import { type ServerWritableStream, type StatusObject, status } from "@grpc/grpc-js";
import type { millrace } from "../../generated/rpc.js";
import type { Connections } from "../connections.js";
import { ConnectorOwners, relayResponses } from "../connector-owner.js";
import { fromExactJsonText, toProtoValue } from "../json-value.js";
import { RpcError, type RpcService, statusOf } from "../method.js";
import type { ServedJob } from "../served-job.js";
import { type Cursor, cursorText, parseCursor } from "./cursor.js";
import type { Feed, FeedSink, Retained } from "./feed.js";
import { SUBSCRIBE } from "./protocol.js";

type Call = ServerWritableStream<millrace.v1.SubscribeRequest, millrace.v1.ISubscribeResponse>;

export function subscribeService(job: ServedJob, connections: Connections): RpcService {
  const owners = new ConnectorOwners("sink", job, connections);
  const calls = new Set<Call>();

  /** A subscription ends only in a failure: its own, which is thrown, or that of the call that it was forwarded as. */
  const serve = async (call: Call): Promise<StatusObject> => {
    const stage = owners.named(call.request.sink);
    const owner = owners.remote(stage, call);
    if (owner) {
      const forwarded = connections.serverStream(owner.address, SUBSCRIBE, call.request, owner.metadata);
      return relayResponses(owner, forwarded, call);
    }
    const feed = (stage.sink as FeedSink<unknown>).feed();
    if (feed) await follow(feed, call);
    throw owners.down(stage);
  };

  return {
    definition: { subscribe: SUBSCRIBE },
    implementation: {
      async subscribe(call: Call): Promise<void> {
        calls.add(call);
        const ending = await serve(call).catch(statusOf);
        if (calls.delete(call)) call.emit("error", ending);
      },
    },
    close(): void {
      for (const call of calls) call.emit("error", { code: status.UNAVAILABLE, details: "the job is stopping" });
      calls.clear();
    },
  };
}

/**
 * Streams results until the feed closes or the call ends. The next response is read only when the last has left, so a
 * subscriber that does not read costs one response of memory.
 */
async function follow(feed: Feed, call: Call): Promise<void> {
  let resume = (): void => {};
  let isWriting = false;
  const write = (response: millrace.v1.ISubscribeResponse): void => {
    isWriting = true;
    call.write(response, () => {
      isWriting = false;
      resume();
    });
  };
  const stopWatching = feed.watch(() => resume());
  call.on("close", () => resume());
  const reader = feed.reader();
  let count: number | undefined;
  try {
    while (!feed.closed && call.writable) {
      const { retained } = feed;
      if (!retained || isWriting || count === retained.end) {
        await new Promise<void>((resolve) => {
          resume = resolve;
        });
      } else if (count === undefined) {
        count = startOf(call.request.from, retained);
        write({ cursor: cursorText(retained.log, count) });
      } else {
        requireRetained(count, retained);
        const json = reader.read(count);
        count += json.length;
        const results = call.request.asValues ? { values: json.map(asValue) } : { json };
        write({ ...results, cursor: cursorText(retained.log, count) });
      }
    }
  } finally {
    stopWatching();
  }
}

function asValue(json: string): ReturnType<typeof toProtoValue> {
  return toProtoValue(fromExactJsonText(json));
}

function startOf(from: string, retained: Retained): number {
  if (from === "" || from === "oldest") return retained.first;
  if (from === "newest") return retained.end;
  const cursor = parseCursor(from);
  if (!cursor) {
    const shown = JSON.stringify(from.slice(0, 80));
    throw new RpcError(status.INVALID_ARGUMENT, `${shown} is not "oldest", "newest" or a cursor`);
  }
  if (cursor.log !== retained.log) requireShared(cursor, retained);
  if (cursor.count > retained.end) {
    throw outOfRange(`the cursor ${from} is past the sink's ${retained.end} results; was its state folder replaced?`);
  }
  requireRetained(cursor.count, retained);
  return cursor.count;
}

/** A cursor from before a restore holds as far as the backup went. */
function requireShared({ log, count }: Cursor, retained: Retained): void {
  const from = cursorText(log, count);
  const shared = retained.ancestors.find((ancestor) => ancestor.log === log)?.count;
  if (shared === undefined) throw outOfRange(`the cursor ${from} is from another sink, or from another job's state`);
  if (count <= shared) return;
  const problem = `the job was restored from a backup that lacks the last ${count - shared} results before ${from}`;
  const wayOut = `It makes them again, perhaps in another order: undo them, and subscribe from ${cursorText(log, shared)}`;
  throw new RpcError(status.OUT_OF_RANGE, `${problem}. ${wayOut}`);
}

function requireRetained(count: number, { log, first }: Retained): void {
  if (count >= first) return;
  const missed = `${first - count} results after ${cursorText(log, count)} were missed`;
  throw outOfRange(`${missed}: the sink's retention has passed them, and it now starts at ${cursorText(log, first)}`);
}

function outOfRange(problem: string): RpcError {
  return new RpcError(status.OUT_OF_RANGE, `${problem}. To go on, subscribe from "oldest" or "newest"`);
}
