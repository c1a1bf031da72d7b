import type { ObjectStore } from "../../connectors/archive/object-store.js";
import type { Blobs } from "./commit-log.js";

/** Snapshots in S3. The store waits out an outage by itself. */
export function objectBlobs(store: ObjectStore): Blobs {
  return {
    put: (name, bytes) => store.put(name, bytes),
    get: (name) => store.get(name),
    async remove(shard, below): Promise<void> {
      for (const snapshot of await store.list(shard)) {
        if (below !== undefined && snapshot >= below) return;
        const folder = `${shard}/${snapshot}`;
        for (const part of await store.list(folder)) await store.delete(`${folder}/${part}`);
      }
    },
  };
}
