// `postgresSink` against the bare client's batched inserts: the same rows from memory, into the same table of a
// PostgreSQL on this machine, with fsync on. Millrace's state is on disk, and its time includes starting and stopping.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pipeline, type Source } from "millrace";
import { postgresSink } from "millrace/postgres";
import pg from "pg";
import { startPostgres } from "../test/servers/postgres/server.js";

interface Usage {
  readonly id: number;
  readonly customer: string;
  readonly at: Date;
  readonly amount: number;
  readonly region: string;
}

type Writer = (rows: readonly Usage[], upserts: boolean) => Promise<void>;

const ROUNDS = 3;
const BATCH_ROWS = 20_000;
const COLUMNS = { id: "bigint", customer: "text", at: "timestamptz", amount: "numeric", region: "text" };
const CHANGES = "(customer, at, amount, region) = (excluded.customer, excluded.at, excluded.amount, excluded.region)";
const ON_CONFLICT = `ON CONFLICT (id) DO UPDATE SET ${CHANGES}`;
const WORKLOADS = [
  { name: "append", count: 1_000_000, ids: 1_000_000, upserts: false },
  { name: "upsert, each key twice", count: 200_000, ids: 100_000, upserts: true },
];

const folder = mkdtempSync(join(tmpdir(), "millrace-bench-"));
const server = await startPostgres({ settings: { max_wal_size: "4GB", autovacuum: "off" } });
const client = new pg.Client(server.url());
await client.connect();

/** One transaction a batch. The next batch is encoded while the server is busy with this one. */
function bare<Encoded>(
  encode: (batch: readonly Usage[]) => Encoded,
  send: (encoded: Encoded, upserts: boolean) => Promise<unknown>,
): Writer {
  return async (rows, upserts) => {
    let sent: Promise<unknown> | undefined;
    for (let start = 0; start < rows.length; start += BATCH_ROWS) {
      const encoded = encode(rows.slice(start, start + BATCH_ROWS));
      await sent;
      sent = send(encoded, upserts);
      await new Promise((resolve) => setTimeout(resolve, 2));
    }
    await sent;
  };
}

const byUnnest = bare(
  (batch) => [
    `{${batch.map((row) => row.id)}}`,
    `{${batch.map((row) => row.customer)}}`,
    `{${batch.map((row) => row.at.toISOString())}}`,
    `{${batch.map((row) => row.amount)}}`,
    `{${batch.map((row) => row.region)}}`,
  ],
  (arrays, upserts) => {
    const columns = Object.values(COLUMNS).map((type, index) => `unnest($${index + 1}::${type}[])`);
    return client.query(`INSERT INTO usage SELECT ${columns} ${upserts ? ON_CONFLICT : ""}`, arrays);
  },
);

const byCopy = bare(
  (batch) =>
    Buffer.from(batch.map((r) => `${r.id}\t${r.customer}\t${r.at.toISOString()}\t${r.amount}\t${r.region}\n`).join("")),
  (lines, upserts) =>
    new Promise((resolve, reject) => {
      const sql = upserts
        ? `COPY staged FROM STDIN; INSERT INTO usage SELECT * FROM staged ${ON_CONFLICT}`
        : "COPY usage FROM STDIN";
      const query = new pg.Query(sql, (error, result) => (error ? reject(error) : resolve(result)));
      const handleCopyInResponse = (wire: { sendCopyFromChunk(chunk: Buffer): void; endCopyFrom(): void }): void => {
        wire.sendCopyFromChunk(lines);
        wire.endCopyFrom();
      };
      client.query(Object.assign(query, { handleCopyInResponse }));
    }),
);

function inMemory(rows: readonly Usage[]): Source<Usage> {
  const partitions = ["rows"];
  let position = 0;
  const locate = (): never => {
    throw new Error("no row is bad");
  };
  return {
    settings: {},
    finite: true,
    timing: { eventTime: false, maxDelayMs: undefined, maxAheadMs: 0, idleMs: undefined },
    open: async () => ({
      partitions: () => partitions,
      sole: true,
      live: false,
      poll() {
        const values = rows.slice(position, position + 2000);
        position += values.length;
        return values.length > 0 ? { values, position, sizeBytes: 60 * values.length, locate } : "ended";
      },
      close: async () => {},
    }),
  };
}

const byMillrace: Writer = async (rows, upserts) => {
  const state = mkdtempSync(join(folder, "state-"));
  const app = pipeline("bench");
  const sink = postgresSink<Usage>(server.url(), {
    table: "usage",
    columns: COLUMNS,
    key: upserts ? ["id"] : undefined,
  });
  app.read("rows", inMemory(rows)).write("usage", sink);
  await app.run({ state });
};

/** Seconds. Throws unless the table then holds the last row of each id. */
async function measure(write: Writer, rows: readonly Usage[], ids: number, upserts: boolean): Promise<number> {
  const columns = Object.entries(COLUMNS).map((column) => column.join(" "));
  await client.query(`DROP TABLE IF EXISTS usage, staged;
    CREATE TABLE usage (${columns}${upserts ? ", PRIMARY KEY (id)" : ""});
    CREATE TEMP TABLE staged (LIKE usage) ON COMMIT DELETE ROWS`);
  await client.query("CHECKPOINT");
  const startMs = performance.now();
  await write(rows, upserts);
  const seconds = (performance.now() - startMs) / 1000;
  const [found] = (await client.query("SELECT count(*)::int, sum(amount * 100)::float8 AS cents FROM usage")).rows;
  const cents = rows.slice(-ids).reduce((total, row) => total + Math.round(row.amount * 100), 0);
  if (found.count !== ids || found.cents !== cents) throw new Error(`the table is wrong: ${JSON.stringify(found)}`);
  return seconds;
}

try {
  console.log(`Rows/s, the best of ${ROUNDS} rounds\n`);
  console.log("| Work | pg, INSERT from arrays | pg, COPY | Millrace | Share of the best |\n|---|---|---|---|---|");
  for (const { name, count, ids, upserts } of WORKLOADS.filter((work) => work.name.includes(process.argv[2] ?? ""))) {
    const rows = Array.from({ length: count }, (_, index) => ({
      id: (index * 7919) % ids,
      customer: `customer-${index % 5000}`,
      at: new Date(1_767_225_600_000 + index * 37),
      amount: (index % 9973) / 100,
      region: ["eu-west", "us-east", "ap-south"][index % 3]!,
    }));
    const rates = [0, 0, 0];
    for (let round = 0; round < ROUNDS; round++) {
      for (const [index, write] of [byUnnest, byCopy, byMillrace].entries()) {
        rates[index] = Math.max(rates[index]!, count / (await measure(write, rows, ids, upserts)));
      }
    }
    const share = Math.round((100 * rates[2]!) / Math.max(rates[0]!, rates[1]!));
    console.log(`| ${name} | ${rates.map((rate) => Math.round(rate).toLocaleString("en")).join(" | ")} | ${share}% |`);
  }
} finally {
  await client.end();
  await server.remove();
  rmSync(folder, { recursive: true, force: true });
}
