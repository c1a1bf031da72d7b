import { Copy } from "../../../src/cluster/commits/copy.js";
import { LoggedStore } from "../../../src/cluster/commits/logged-store.js";
import { type Plant, patch } from "../planted-bugs.js";
import { Connection } from "./connection.js";
import { MemoryDatabase } from "./memory-database.js";

/** An append that gets no reply is not repeated, and taken to have had this result. */
function guessAtLostReply(guess: () => boolean): () => void {
  return patch(
    Connection.prototype,
    "request",
    (request) =>
      function (this: Connection, method, execute) {
        const reply = request.call(this, method, execute);
        return method === "append" ? reply.catch(guess) : reply;
      },
  );
}

export const CLUSTER_BUGS = {
  "an append is not fenced": () =>
    patch(
      MemoryDatabase.prototype,
      "append",
      (append) =>
        function (this: MemoryDatabase, lease, sequence, entry) {
          const { epoch, sequence: last } = this.shards.get(lease.shard)!;
          return append.call(this, { ...lease, epoch }, lease.epoch === epoch ? sequence : last + 1, entry);
        },
    ),

  "a commit is acknowledged before the log has it": () => {
    const last = new WeakMap<LoggedStore, Promise<void>>();
    return patch(
      LoggedStore.prototype,
      "commit",
      (commit) =>
        async function (this: LoggedStore, changes) {
          await last.get(this);
          last.set(
            this,
            commit.call(this, changes).catch(() => {}),
          );
        },
    );
  },

  "a lost reply is taken for a failure": () =>
    guessAtLostReply(() => {
      throw new Error("the commit failed");
    }),

  "a lost reply is taken for a success": () => guessAtLostReply(() => true),

  "a repeated append is stored twice": () =>
    patch(
      MemoryDatabase.prototype,
      "append",
      (append) =>
        function (this: MemoryDatabase, lease, _sequence, entry) {
          return append.call(this, lease, this.shards.get(lease.shard)!.sequence + 1, entry);
        },
    ),

  "an owner runs without catching up": () =>
    patch(
      Copy.prototype,
      "catchUp",
      () =>
        async function (this: Copy) {
          this.hasCaughtUp = true;
          return true;
        },
    ),

  "the log is trimmed too far": () =>
    patch(
      MemoryDatabase.prototype,
      "adopt",
      (adopt) =>
        function (this: MemoryDatabase, lease, snapshot) {
          return adopt.call(this, lease, snapshot, snapshot.position.sequence + 1);
        },
    ),
} satisfies Record<string, Plant>;
