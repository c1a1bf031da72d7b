import { afterAll, beforeAll, onTestFinished } from "vitest";
import { type PostgresSinkOptions, postgresSink } from "../../../src/connectors/postgres/index.js";
import { pipeline } from "../../../src/index.js";
import type { Source } from "../../../src/model/source.js";
import { testSink, testSource } from "../../../src/testing/index.js";
import { startProxy } from "../support/tcp-proxy.js";
import { type Postgres, type PostgresOptions, startPostgres } from "./server.js";

let databases = 0;

/** Starts a server for the file's tests. `database()` gives each test a schema of its own, which is quicker to make. */
export function withPostgres(options?: PostgresOptions) {
  let server: Postgres;
  beforeAll(async () => {
    server = await startPostgres(options);
  });
  afterAll(() => server?.remove());
  return async function database() {
    const schema = `test_${++databases}`;
    await server.start();
    await server.query("postgres", `CREATE SCHEMA ${schema}; ALTER DATABASE postgres SET search_path = ${schema}`);
    return {
      server,
      url: server.url(),
      sql: (text: string, values?: unknown[]) => server.query("postgres", text, values),
      async proxied() {
        const proxy = await startProxy(server.port);
        onTestFinished(() => proxy.cut());
        return { proxy, url: server.url().replace(`:${server.port}`, `:${proxy.port}`) };
      },
    };
  };
}

/** A pipeline from a list of values to a table. Its source starts from where the job's state says. */
export function tableJob(
  url: string,
  options: PostgresSinkOptions,
  values: readonly unknown[],
  { deadLetters = false } = {},
) {
  const source = testSource() as Source<unknown> & { append(partition: string, step: object): void; ended: boolean };
  for (const value of values) source.append("0", { value, timestamp: 0 });
  source.ended = true;
  const app = pipeline("job");
  const written = app.read("in", source).write("table", postgresSink(url, options));
  const letters = testSink<{ value: unknown; error: string }>();
  if (deadLetters) written.deadLetters.write("letters", letters);
  return { app, letters };
}
