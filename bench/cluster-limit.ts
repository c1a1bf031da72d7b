import { randomBytes, randomUUID } from "node:crypto";
import { ClusterDatabase } from "../src/cluster/postgres/database.js";
import { createJob } from "../src/cluster/postgres/jobs.js";
import { migrate } from "../src/cluster/postgres/schema.js";
import type { Postgres } from "../test/servers/postgres/server.js";
import { grouped, markdown } from "./tables.js";

const SHARDS = 4;
const SECONDS = 4;
/** Of an idle shard, and of a busy one. */
const COMMIT_BYTES = [1 << 10, 1 << 20];

/** How much the database takes when shards do nothing but commit. */
export async function limitTable({ postgres }: { readonly postgres: Postgres }): Promise<string[]> {
  const rows: string[][] = [];
  for (const bytes of COMMIT_BYTES) {
    const perSecond = await commitsPerSecond(postgres, randomBytes(bytes));
    rows.push([grouped(bytes), grouped(perSecond), grouped((perSecond * bytes) / 1e6)]);
  }
  const heading = `limit: ${SHARDS} shards append bytes that do not compress, for ${SECONDS} s`;
  return [heading, ...markdown(["Bytes a commit", "Commits/s", "MB/s"], rows)];
}

async function commitsPerSecond(postgres: Postgres, entry: Uint8Array): Promise<number> {
  const name = await postgres.createDatabase();
  const database = await ClusterDatabase.open(postgres.url(name), 60_000);
  try {
    const ids = Array.from({ length: SHARDS }, () => randomUUID());
    const shards = ids.map((id) => ({ id, name: id, node: "main", pinnedTo: undefined }));
    await migrate(database.pool);
    await createJob(database.pool, { id: randomUUID(), name, definition: {}, code: "", shards });
    const startMs = performance.now();
    let commits = 0;
    const keepCommitting = async (shard: string): Promise<void> => {
      for (let sequence = 1; performance.now() - startMs < 1000 * SECONDS; sequence++, commits++) {
        if (!(await database.log.append({ shard, epoch: 0 }, sequence, entry))) throw new Error("a commit was refused");
      }
    };
    await Promise.all(ids.map(keepCommitting));
    return (1000 * commits) / (performance.now() - startMs);
  } finally {
    database.close();
    await postgres.query("postgres", `DROP DATABASE ${name} WITH (FORCE)`);
  }
}
