// One region's side of metering.ts: reports a log of usage, and then that the region is complete up to some time.
// If it is killed, or the log holds an event twice, nothing is billed twice.
//
//   npx jiti metering-gateway.ts 127.0.0.1:7400 eu usage.ndjson 2026-01-01T11:00:00Z
import { createReadStream } from "node:fs";
import { createInterface } from "node:readline";
import { connect } from "millrace/client";
import type { Usage } from "./metering.js";

const [address, region, log, completeUntil] = process.argv.slice(2) as [string, string, string, string];

const client = connect(address);
const sender = client.sender<Usage>({ producer: region });
for await (const line of createInterface({ input: createReadStream(log) })) {
  const { id, ...usage } = JSON.parse(line) as Usage & { id: string };
  if (!sender.add({ value: usage, id })) await sender.ready();
}
sender.watermark(new Date(completeUntil));
console.log(JSON.stringify(await sender.close()));
client.close();
