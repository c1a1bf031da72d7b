// What a log costs a pipeline: the same work from and to a file, and from and to a log whose server is another process.
//
//   npm run bench:log-readers
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import {
  count,
  fileSink,
  fileSource,
  type KeyedStream,
  logSink,
  logSource,
  type Pipeline,
  pipeline,
  tumbling,
} from "millrace";
import { connectLogs } from "millrace/client";

const RECORDS = 1_000_000;

const folder = mkdtempSync(join(tmpdir(), "millrace-bench-"));
const [input, output] = [join(folder, "in.ndjson"), join(folder, "out.ndjson")];
const server = spawn(process.execPath, ["dist/cli/main.js", "log", "serve", "--state", join(folder, "logs")]);
const address = (): string => readFileSync(join(folder, "logs/address"), "utf8");
const logs = connectLogs(address);

const fromFile = (app: Pipeline): KeyedStream<unknown> =>
  app.read("in", fileSource<{ user: string }>(input, { time: "ts", maxDelay: "1s" })).keyBy(({ user }) => user);
const counted = (stream: KeyedStream<unknown>): void => {
  stream.window(tumbling("10s")).aggregate("counts", { count: count() }).write("out", fileSink(output));
};
const JOBS: Readonly<Record<string, (app: Pipeline) => void>> = {
  "file to file": (app) => fromFile(app).write("out", fileSink(output)),
  "file to log": (app) => fromFile(app).write("out", logSink(address, "clicks")),
  "file to windows": (app) => counted(fromFile(app)),
  "log to windows": (app) => counted(app.read("in", logSource(address, "clicks", { keyed: true }))),
};

try {
  const line = (_: unknown, n: number): string =>
    `{"ts":${1.7e12 + n},"user":"u${n % 1000}","bytes":${n % 977},"page":"/a/b"}\n`;
  writeFileSync(input, Array.from({ length: RECORDS }, line).join(""));
  await logs.create("clicks", { shards: 2 });
  for (const [name, build] of Object.entries(JOBS)) {
    const app = pipeline(name);
    build(app);
    const before = process.cpuUsage();
    await app.run();
    const { user, system } = process.cpuUsage(before);
    const rate = Math.round((1e6 * RECORDS) / (user + system));
    console.log(`${name.padEnd(16)}${rate.toLocaleString("en").padStart(10)} records a second of the job's CPU`);
  }
} finally {
  logs.close();
  server.kill();
  await once(server, "close");
  rmSync(folder, { recursive: true });
}
