// Streams each input file to the `ingest` pipeline as one producer, every record with an id, and prints how long the
// job's process ran. Its arguments are the input folder and the state folder.
import { createReadStream, readdirSync } from "node:fs";
import { join } from "node:path";
import { connect } from "millrace/client";
import { startJob } from "./live-job.js";

const [input, state] = process.argv.slice(2) as [string, string];

async function* linesOf(path: string): AsyncGenerator<string[]> {
  let unfinished = "";
  for await (const text of createReadStream(path, { encoding: "utf8", highWaterMark: 128 << 10 })) {
    const lines = (unfinished + text).split("\n");
    unfinished = lines.pop()!;
    yield lines;
  }
}

const startMs = performance.now();
const job = await startJob("ingest", ["--state", state]);
const client = connect(job.address);
const producers = readdirSync(input).map((file, index) => ({
  chunks: linesOf(join(input, file)),
  sender: client.sender({ producer: String(index) }),
}));
// They take turns, so that they keep level in event time, as live producers would.
for (let unread = true; unread; ) {
  unread = false;
  for (const { chunks, sender } of producers) {
    const { done, value: lines } = await chunks.next();
    if (done) continue;
    unread = true;
    for (const line of lines) sender.add({ json: line });
    await sender.ready();
  }
}
for (const { sender } of producers) sender.watermark(Date.now());
await Promise.all(producers.map(({ sender }) => sender.close()));
// A further request is taken only once the last windows have closed.
await client.send([], { producer: "0" });
client.close();
await job.stop();
console.log(`net_ms ${Math.round(performance.now() - startMs)}`);
