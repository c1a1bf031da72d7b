import type { Blobs, CommitLog, Lease, LogPage, StoredSnapshot } from "../commits/commit-log.js";
import type { DatabasePool } from "./pool.js";

const PAGE_ENTRIES = 1024;
const PAGE_BYTES = 8 << 20;

// The update locks the shard's row, as taking the shard does, so one of the two sees what the other did. A repeat
// writes that row again, and so waits for the server's replicas just as the first attempt would have.
const APPEND = `
  WITH fence AS (
    UPDATE millrace_cluster.shards SET sequence = $3
    WHERE id = $1 AND epoch = $2 AND sequence IN ($3::bigint - 1, $3) RETURNING id
  ), entry AS (
    INSERT INTO millrace_cluster.commits SELECT id, $3, $4 FROM fence ON CONFLICT DO NOTHING
  )
  TABLE fence`;

const READ = `
  SELECT shard.sequence AS last, shard.snapshot, page.entry
  FROM millrace_cluster.shards shard
  LEFT JOIN (
    SELECT sequence, entry, sum(octet_length(entry)) OVER (ORDER BY sequence) - octet_length(entry) AS bytes_before
    FROM millrace_cluster.commits WHERE shard = $1 AND sequence > $2 AND sequence <= $2::bigint + ${PAGE_ENTRIES}
  ) page ON shard.trimmed_to <= $2 AND page.bytes_before < ${PAGE_BYTES}
  WHERE shard.id = $1 ORDER BY page.sequence`;

const ADOPT = `
  UPDATE millrace_cluster.shards SET snapshot = $3, trimmed_to = greatest(trimmed_to, $4)
  WHERE id = $1 AND epoch = $2 AND coalesce(snapshot->>'name', '') COLLATE "C" <= $3::json->>'name' RETURNING id`;

interface PageRow {
  readonly last: number;
  readonly snapshot: StoredSnapshot | null;
  readonly entry: Uint8Array | null;
}

export function postgresLog({ query }: DatabasePool): CommitLog {
  return {
    async append({ shard, epoch }: Lease, sequence: number, entry: Uint8Array): Promise<boolean> {
      return (await query(APPEND, [shard, epoch, sequence, entry])).length > 0;
    },

    async read(shard: string, after: number): Promise<LogPage | undefined> {
      const rows = await query<PageRow>(READ, [shard, after]);
      const entries = rows.flatMap(({ entry }) => (entry ? [entry] : []));
      return rows[0] && { entries, last: rows[0].last, snapshot: rows[0].snapshot ?? undefined };
    },

    async adopt({ shard, epoch }: Lease, snapshot: StoredSnapshot, trimmedTo: number): Promise<boolean> {
      if ((await query(ADOPT, [shard, epoch, JSON.stringify(snapshot), trimmedTo])).length === 0) return false;
      // Apart, since commits would wait for it. Nobody reads these entries any more.
      await query("DELETE FROM millrace_cluster.commits WHERE shard = $1 AND sequence <= $2", [shard, trimmedTo]);
      return true;
    },
  };
}

export function postgresBlobs({ query }: DatabasePool): Blobs {
  return {
    async put(name: string, bytes: Uint8Array): Promise<void> {
      await query("INSERT INTO millrace_cluster.blobs VALUES ($1, $2) ON CONFLICT DO NOTHING", [name, bytes]);
    },

    async get(name: string): Promise<Uint8Array | undefined> {
      const [row] = await query<{ bytes: Uint8Array }>("SELECT bytes FROM millrace_cluster.blobs WHERE name = $1", [
        name,
      ]);
      return row?.bytes;
    },

    async remove(shard: string, below = "~"): Promise<void> {
      await query("DELETE FROM millrace_cluster.blobs WHERE name >= $1 AND name < $2", [
        `${shard}/`,
        `${shard}/${below}`,
      ]);
    },
  };
}
