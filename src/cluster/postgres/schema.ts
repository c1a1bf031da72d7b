import { MillraceError } from "../../model/errors.js";
import type { DatabasePool, Query } from "./pool.js";

/** Any number that nobody else is likely to lock. */
const MIGRATION_LOCK = 0x6d696c6c;

/** Step N takes the schema from version N to N + 1. A step that has been released never changes. */
const MIGRATIONS: readonly string[] = [
  `-- IF NOT EXISTS would ask for the right to create it even of a role that has been given the schema.
  DO $$ BEGIN IF to_regnamespace('millrace_cluster') IS NULL THEN CREATE SCHEMA millrace_cluster; END IF; END $$;
  SET LOCAL search_path = millrace_cluster;
  CREATE TABLE version (version integer NOT NULL);
  INSERT INTO version VALUES (0);

  CREATE TABLE jobs (
    id uuid PRIMARY KEY,
    name text NOT NULL UNIQUE,
    revision integer NOT NULL DEFAULT 1,
    definition json NOT NULL,
    code text NOT NULL,
    has_standbys boolean NOT NULL DEFAULT false,
    is_paused boolean NOT NULL DEFAULT false,
    leader uuid
  );
  CREATE TABLE workers (
    id uuid PRIMARY KEY,
    job uuid NOT NULL REFERENCES jobs ON DELETE CASCADE,
    disk text NOT NULL,
    expires_at timestamptz NOT NULL,
    is_drained boolean NOT NULL DEFAULT false,
    heartbeat bytea NOT NULL,
    outcome bytea
  ) WITH (fillfactor = 20);
  CREATE TABLE shards (
    id uuid PRIMARY KEY,
    job uuid NOT NULL REFERENCES jobs ON DELETE CASCADE,
    name text NOT NULL,
    node text NOT NULL,
    pinned_to text,
    state text NOT NULL CHECK (state IN ('draft', 'live', 'retired')),
    held_by uuid,
    handover bytea,
    wanted uuid,
    standby uuid,
    owner uuid,
    epoch bigint NOT NULL DEFAULT 0,
    sequence bigint NOT NULL DEFAULT 0,
    trimmed_to bigint NOT NULL DEFAULT 0,
    snapshot json
  ) WITH (fillfactor = 20);
  CREATE TABLE commits (
    shard uuid NOT NULL REFERENCES shards ON DELETE CASCADE,
    sequence bigint NOT NULL,
    entry bytea NOT NULL,
    PRIMARY KEY (shard, sequence)
  );
  CREATE TABLE blobs (name text COLLATE "C" PRIMARY KEY, bytes bytea NOT NULL);

  -- The default compression would cost three quarters of the log's speed. Not every server has lz4.
  DO $$ BEGIN
    EXECUTE 'ALTER TABLE commits ALTER entry SET COMPRESSION lz4; ALTER TABLE blobs ALTER bytes SET COMPRESSION lz4';
  EXCEPTION WHEN feature_not_supported OR syntax_error THEN
    ALTER TABLE commits ALTER entry SET STORAGE EXTERNAL;
    ALTER TABLE blobs ALTER bytes SET STORAGE EXTERNAL;
  END $$`,
];

/** Makes the tables, or brings them up to date. Any number of workers may try at once. */
export async function migrate(pool: DatabasePool): Promise<void> {
  if ((await versionIn(pool, pool.query)) === MIGRATIONS.length) return;
  await pool.transaction(async (query) => {
    await query("SELECT pg_advisory_xact_lock($1)", [MIGRATION_LOCK]);
    for (const step of MIGRATIONS.slice(await versionIn(pool, query))) await query(step);
    await query("UPDATE millrace_cluster.version SET version = $1", [MIGRATIONS.length]);
  });
}

/** 0 for a database that no cluster has used. One that a newer Millrace has changed is refused. */
export async function versionIn({ url }: DatabasePool, query: Query): Promise<number> {
  const tables = await query("SELECT FROM pg_tables WHERE schemaname = 'millrace_cluster' AND tablename = 'version'");
  if (tables.length === 0) return 0;
  const [{ version } = { version: 0 }] = await query<{ version: number }>("TABLE millrace_cluster.version");
  if (version <= MIGRATIONS.length) return version;
  const problem = `the cluster's tables in ${url} are version ${version}, and this Millrace knows ${MIGRATIONS.length}`;
  throw new MillraceError("UPGRADE_MILLRACE", `${problem}. Upgrade Millrace`);
}
