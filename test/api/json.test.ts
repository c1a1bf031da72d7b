import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { summariseJob } from "../../src/cli/cluster-tables.js";
import { connect, connectLogs } from "../../src/client/index.js";
import { computation, grpcSink, grpcSource, pipeline } from "../../src/index.js";
import { startLogServer } from "../../src/runtime/log/log-server.js";
import { copyOfStored } from "../stored/stored.js";
import { jsonLinesOf, millrace } from "../support/command.js";
import { tempFolder } from "../support/temp-folder.js";
import { expectSnapshot, section, sorted } from "./snapshots.js";

/** What lies below these is named by the user, or is not promised. */
const OPAQUE = new Set(["value", "maps", "lists", "produced", "settings"]);

function membersOf(json, path = "") {
  if (Array.isArray(json)) return json.flatMap((item) => membersOf(item, `${path}[]`));
  if (typeof json !== "object" || json === null) return [];
  return Object.entries(json).flatMap(([name, member]) => [
    `${path}.${name}`,
    ...(OPAQUE.has(name) ? [] : membersOf(member, `${path}.${name}`)),
  ]);
}

const listing = (title, lines) => section(title, sorted(lines.flatMap((line) => membersOf(line))));

async function listings(commands, target) {
  const sections = [];
  for (const command of commands) {
    const { status, stdout, stderr } = await millrace([...command.split(" "), ...target]);
    expect(status, stderr).toBe(0);
    sections.push(listing(command, jsonLinesOf(stdout)));
  }
  return sections;
}

async function ofRunningJob() {
  const app = pipeline("clicks");
  const remember = computation({
    processRecord(ctx) {
      ctx.state.set(1);
      ctx.produce(1);
    },
  });
  app
    .read("in", grpcSource({ time: "ts", producers: ["quiet", "sender"] }))
    .keyBy((click) => click.user)
    .process("stage", remember)
    .write("out", grpcSink());
  const stop = new AbortController();
  const address = await new Promise<string>((onListening, reject) => {
    const ended = app.run({ state: join(tempFolder(), "state"), signal: stop.signal, onListening }).catch(reject);
    onTestFinished(() => {
      stop.abort();
      return ended;
    });
  });
  const client = connect(address);
  await client.send([{ value: { user: "ada", ts: Date.now() } }], { producer: "sender" });
  client.close();
  // Only a cause that has lasted has every member.
  const why = async () => (await millrace(["why", "--json", "--address", address])).stdout;
  await expect.poll(why, { timeout: 30_000 }).toContain("partition-never-came");
  const commands = [
    "tail --from oldest --limit 1 --cursors",
    "get",
    "status --json",
    "shard list --json",
    "why --json",
  ];
  return listings(commands, ["--address", address]);
}

async function ofLog() {
  const server = await startLogServer({ state: copyOfStored("logs"), listen: "127.0.0.1:0" });
  onTestFinished(() => server.close());
  const [logs, stop] = [connectLogs(server.address), new AbortController()];
  await logs.append("events", [], { producer: "gateway", watermark: Date.UTC(2020, 0) });
  await logs.consume("events", { group: "mailer", signal: stop.signal }, async (shard) => {
    for await (const _ of shard) await shard.checkpoint().then(() => stop.abort());
  });
  logs.close();
  const commands = ["log list --json", "log describe events --json", "log get events --watermarks"];
  return listings(commands, ["--address", server.address]);
}

function ofCluster() {
  const worker = { id: "1", name: "a", host: "a", address: "a:1", isLive: true };
  const view = { job: { isPaused: false }, workers: [worker], shards: [{ name: "main.0", owner: "1" }] };
  return listing("cluster status --json", [{ jobs: [summariseJob("clicks", view)] }]);
}

test("the members of the JSON that commands print are those of the snapshot", async () => {
  const stopped = ["--state", join(copyOfStored("operators"), "state")];
  const sections = [
    ...(await ofRunningJob()),
    ...(await listings(["inspect --json", "inspect ledger --json"], stopped)),
    ...(await ofLog()),
    ofCluster(),
  ];
  await expectSnapshot(sections.join("\n"), "json.txt");
});
