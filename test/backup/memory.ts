import type { Row, Snapshot } from "../../src/state/store.js";
import { MemoryStore } from "../../src/testing/memory-store.js";

export function snapshotOf({ rows }: MemoryStore, pageRows: number): Snapshot {
  const copy = new MemoryStore();
  for (const [key, value] of rows) copy.rows.set(key, value);
  return {
    get: (key) => copy.get(key),
    async *pages(): AsyncGenerator<Row[]> {
      const keys = [...copy.rows.keys()].sort();
      while (keys.length > 0) {
        yield keys.splice(0, pageRows).map((key) => ({ key: Buffer.from(key, "latin1"), value: copy.rows.get(key)! }));
      }
    },
    close: async () => {},
  };
}

export async function joined(chunks: AsyncIterable<Uint8Array>): Promise<Buffer> {
  const all: Uint8Array[] = [];
  for await (const chunk of chunks) all.push(chunk);
  return Buffer.concat(all);
}

export async function* inChunks(bytes: Uint8Array, sizeBytes = 1 << 16): AsyncGenerator<Uint8Array> {
  for (let start = 0; start < bytes.length; start += sizeBytes) yield bytes.subarray(start, start + sizeBytes);
}
