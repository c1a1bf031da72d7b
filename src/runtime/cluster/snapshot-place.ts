import { randomUUID } from "node:crypto";
import { openObjectStore } from "../../connectors/archive/open-store.js";

/** Throws unless snapshots could be kept there. A job's place for them is final, so a slip must show before it is made. */
export async function trySnapshotPlace(
  url: string,
  { warn, signal }: { warn(message: string): void; readonly signal?: AbortSignal },
): Promise<void> {
  const store = await openObjectStore(url, { warn });
  const close = (): Promise<void> => store.close();
  const name = `trial-${randomUUID()}`;
  signal?.addEventListener("abort", close);
  try {
    await store.put(name, new Uint8Array());
    await store.get(name);
    await store.list(name);
    await store.delete(name);
  } finally {
    signal?.removeEventListener("abort", close);
    await close();
  }
}
