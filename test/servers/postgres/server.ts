import { type ChildProcess, execFile, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import {
  appendFileSync,
  chownSync,
  existsSync,
  mkdtempSync,
  readdirSync,
  realpathSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import pg from "pg";
import { findOrInstall, onPath } from "../support/programs.js";
import { freePort } from "../support/tcp-proxy.js";

const DEBIAN_VERSIONS = "/usr/lib/postgresql";
const HOST = "127.0.0.1";
const USER = "millrace";

export interface PostgresOptions {
  /** Asked of every client. Without it they are trusted. */
  readonly password?: string;
  /** A further address of this machine, which the test has made. Clients of its subnet are let in. */
  readonly alsoListenOn?: string;
  /** Server settings, such as `{ fsync: "off" }`. */
  readonly settings?: Readonly<Record<string, string>>;
}

export interface Postgres {
  readonly port: number;
  /** The URL of a database, with no password. */
  url(database?: string, host?: string): string;
  /** Makes an empty database, and returns its name. */
  createDatabase(): Promise<string>;
  /** Runs SQL on a connection of its own, and returns the rows. */
  query<Row = Record<string, unknown>>(database: string, sql: string, values?: unknown[]): Promise<Row[]>;
  /** Shuts down in good order. */
  stop(): Promise<void>;
  /** Ends every process at once with no checkpoint, so that the next start recovers from the write-ahead log. */
  crash(): Promise<void>;
  /** Starts again on the same data and port. */
  start(): Promise<void>;
  /** Ends the server and deletes its data. */
  remove(): Promise<void>;
}

/**
 * Starts a new PostgreSQL on loopback. It needs nothing of vitest, so benchmarks and scripts use it too.
 *
 * @example
 * const postgres = await startPostgres();
 * const url = postgres.url(await postgres.createDatabase());
 * await postgres.remove();
 */
export async function startPostgres({ password, alsoListenOn, settings }: PostgresOptions = {}): Promise<Postgres> {
  const program = { name: "initdb", find: findInitdb, debian: ["postgresql"], conda: ["postgresql"] };
  const bin = dirname(realpathSync(await findOrInstall(program)));
  const folder = mkdtempSync(join(tmpdir(), "millrace-postgres-"));
  const data = join(folder, "data");
  const account = unprivilegedAccount();
  if (account) chownSync(folder, account.uid, account.gid);
  const as = { ...account, cwd: folder };

  const method = password === undefined ? "trust" : "scram-sha-256";
  writeFileSync(join(folder, "password"), password ?? "unused", { mode: 0o644 });
  const init = ["-D", data, "-U", USER, "-A", method, "--pwfile=password", "-E", "UTF8", "--locale=C", "--no-sync"];
  await promisify(execFile)(join(bin, "initdb"), init, as);
  if (alsoListenOn) appendFileSync(join(data, "pg_hba.conf"), `host all all ${alsoListenOn}/16 ${method}\n`);

  const port = await freePort();
  const addresses = alsoListenOn ? `${HOST},${alsoListenOn}` : HOST;
  const all = { port, listen_addresses: addresses, unix_socket_directories: "", ...settings };
  const flags = Object.entries(all).flatMap(([name, value]) => ["-c", `${name}=${value}`]);
  let server: ChildProcess | undefined;
  let databases = 0;
  const isRunning = () => server?.exitCode === null && server.signalCode === null;
  const endWithThisProcess = () => server?.kill("SIGQUIT");
  const end = async (signal: NodeJS.Signals) => {
    if (server && isRunning()) await Promise.all([once(server, "exit"), server.kill(signal)]);
  };

  const postgres: Postgres = {
    port,
    url: (database = "postgres", host = HOST) => `postgres://${USER}@${host}:${port}/${database}`,
    async createDatabase() {
      const name = `test_${++databases}`;
      await postgres.query("postgres", `CREATE DATABASE ${name}`);
      return name;
    },
    async query(database, sql, values) {
      const client = new pg.Client({ host: HOST, port, user: USER, password, database, ssl: false });
      client.on("error", () => {});
      try {
        await client.connect();
        return (await client.query(sql, values)).rows;
      } finally {
        await client.end();
      }
    },
    stop: () => end("SIGINT"),
    crash: () => end("SIGQUIT"),
    async start() {
      if (isRunning()) return;
      let log = "";
      server = spawn(join(bin, "postgres"), ["-D", data, ...flags], { ...as, stdio: ["ignore", "ignore", "pipe"] });
      server.stderr?.on("data", (chunk) => {
        log = (log + chunk).slice(-2000);
      });
      while (!(await postgres.query("postgres", "SELECT 1").catch(() => false))) {
        if (!isRunning()) throw new Error(`PostgreSQL did not start:\n${log}`);
        await sleep(25);
      }
    },
    async remove() {
      await postgres.crash();
      process.off("exit", endWithThisProcess);
      rmSync(folder, { recursive: true, force: true });
    },
  };
  process.on("exit", endWithThisProcess);
  await postgres.start();
  return postgres;
}

/** Debian keeps the server's programs off the PATH. */
function findInitdb(): string | undefined {
  const versions = existsSync(DEBIAN_VERSIONS) ? readdirSync(DEBIAN_VERSIONS) : [];
  const paths = versions.sort((a, b) => Number(b) - Number(a)).map((v) => join(DEBIAN_VERSIONS, v, "bin/initdb"));
  return onPath("initdb") ?? paths.find((path) => existsSync(path));
}

/** PostgreSQL refuses to run as root. */
function unprivilegedAccount(): { uid: number; gid: number } | undefined {
  if (process.getuid?.() !== 0) return undefined;
  const id = (flag: string) => Number(execFileSync("id", [flag, "nobody"], { encoding: "utf8" }));
  return { uid: id("-u"), gid: id("-g") };
}
