import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect } from "vitest";
import { connect, connectLogs } from "../../src/client/index.js";
import { startLogServer } from "../../src/runtime/log/log-server.js";
import { jsonLinesOf } from "../support/command.js";
import { tempFolder } from "../support/temp-folder.js";
import { byUser, centsOf, operatorsAnswer, sumOf } from "./answers.js";
import { EVENTS, operatorsJob, serviceJob } from "./jobs.js";

export const FIXTURES = fileURLToPath(new URL("fixtures/format-1", import.meta.url));

export function copyOfStored(name: string): string {
  const folder = tempFolder();
  cpSync(join(FIXTURES, name), folder, { recursive: true });
  return folder;
}

const placeOf = (value) => JSON.stringify(value.key ? [value.key, value.start, value.tag] : value);
const inOrder = (values) => values.toSorted((a, b) => (placeOf(a) < placeOf(b) ? -1 : 1));
const near = (median) => expect.toSatisfy((found) => Math.abs(found - median) <= 0.005 * median);

/** Runs the job of a copy of `operators` to its end, and checks all of its output. */
export async function finishOperators(folder: string): Promise<void> {
  const out = join(folder, "out.ndjson");
  await operatorsJob(out).run({ state: join(folder, "state") });
  const lines = jsonLinesOf(readFileSync(out, "utf8"));
  for (const [stage, answer] of Object.entries(operatorsAnswer(near))) {
    const results = lines.filter((line) => line.stage === stage).map(({ value }) => value);
    expect(inOrder(results), stage).toEqual(inOrder(answer));
  }
}

/** Has the producer of a copy of `logs` repeat its last append and make another, and checks the whole log. */
export async function finishLogs(state: string): Promise<void> {
  const server = await startLogServer({ state, listen: "127.0.0.1:0" });
  const logs = connectLogs(server.address);
  try {
    for (const from of [20, 40]) {
      const records = EVENTS.slice(from, from + 20).map((value) => ({ key: value.user, value, timestamp: value.ts }));
      await logs.append("events", records, { producer: "gateway", sequence: from + 1 });
    }
    const { records } = await logs.get("events");
    const byKey = (a, b) => a.user.localeCompare(b.user);
    const found = records.map(({ key, value, timestamp }) => ({ ...value, user: key, ts: timestamp }));
    expect(found.sort(byKey)).toEqual(EVENTS.slice(0, 60).sort(byKey));
  } finally {
    logs.close();
    await server.close();
  }
}

/** Has `run` resume the service, sends all that it has had and one more, and checks its totals. */
export async function finishService(run): Promise<void> {
  const stop = new AbortController();
  const app = serviceJob(async ({ cents }) => cents);
  let running: Promise<unknown>;
  const client = connect(
    await new Promise<string>((onListening, reject) => {
      running = run(app, { signal: stop.signal, onListening });
      running.catch(reject);
    }),
  );
  try {
    const sent = EVENTS.slice(0, 31);
    expect(await client.send(sent.map((value, n) => ({ id: String(n), value })))).toMatchObject({ duplicates: 30 });
    const totals = new Map(byUser(sent).map(({ key, events }) => [key, sumOf(centsOf(events))]));
    // Most users have no new record, so their totals are among the stored results or nowhere.
    for await (const { value } of client.subscribe()) {
      expect(value.cents).toBeLessThanOrEqual(totals.get(value.key));
      if (value.cents === totals.get(value.key)) totals.delete(value.key);
      if (totals.size === 0) break;
    }
  } finally {
    client.close();
    stop.abort();
    await running;
  }
}
