import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { Kinesis } from "@aws-sdk/client-kinesis";
import { NodeHttpHandler } from "@smithy/node-http-handler";
import kinesalite from "kinesalite";
import { accessTo } from "../support/aws-access.js";
import { startFront } from "../support/http-front.js";

/** kinesalite in this process. `connection` and `env` reach it through `front`, which can fail; streams go direct. */
export async function startKinesis() {
  const server = kinesalite({ createStreamMs: 0, updateStreamMs: 0, deleteStreamMs: 0, shardLimit: 1000 });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address();
  const client = new Kinesis({
    ...accessTo(`http://127.0.0.1:${port}`).connection,
    requestHandler: new NodeHttpHandler(),
  });
  const front = await startFront(port);
  let streams = 0;

  async function createStream(ShardCount = 1) {
    const StreamName = `stream-${++streams}`;
    const whenActive = async (change) => {
      await change;
      while ((await client.describeStreamSummary({ StreamName })).StreamDescriptionSummary.StreamStatus !== "ACTIVE")
        await sleep(5);
    };
    await whenActive(client.createStream({ StreamName, ShardCount }));
    return {
      name: StreamName,
      /** Bytes and text as they are, and anything else as JSON. */
      async put(values, keyOf = (value) => String(value.id)) {
        const dataOf = (value) =>
          Buffer.from(typeof value === "string" || Buffer.isBuffer(value) ? value : JSON.stringify(value));
        const entries = values.map((value) => ({ PartitionKey: keyOf(value), Data: dataOf(value) }));
        while (entries.length > 0) await client.putRecords({ StreamName, Records: entries.splice(0, 500) });
      },
      async read() {
        const records = [];
        for (const { ShardId } of (await client.listShards({ StreamName })).Shards) {
          const { ShardIterator } = await client.getShardIterator({
            StreamName,
            ShardId,
            ShardIteratorType: "TRIM_HORIZON",
          });
          const { Records } = await client.getRecords({ ShardIterator });
          records.push(
            ...Records.map(({ PartitionKey, Data }) => ({ key: PartitionKey, text: Buffer.from(Data).toString() })),
          );
        }
        return records;
      },
      split: (shard) =>
        whenActive(
          client.splitShard({ StreamName, ShardToSplit: shardId(shard), NewStartingHashKey: String(2n ** 127n) }),
        ),
      merge: (one, other) =>
        whenActive(
          client.mergeShards({ StreamName, ShardToMerge: shardId(one), AdjacentShardToMerge: shardId(other) }),
        ),
    };
  }

  return {
    ...accessTo(front.url),
    front,
    createStream,
    /** Each handler answers one action. It is given the request, and `ask(request?, action?)` for the emulator's reply. */
    meddle(handlers) {
      front.meddle = async (call, askRaw) => {
        const [service, action] = call.headers["x-amz-target"].split(".");
        const request = JSON.parse(call.body);
        const ask = async (changed = request, other = action) => {
          const headers = { ...call.headers, "x-amz-target": `${service}.${other}` };
          return JSON.parse((await askRaw({ ...call, headers, body: Buffer.from(JSON.stringify(changed)) })).body);
        };
        const reply = await handlers[action]?.(request, ask);
        return typeof reply === "object" ? { status: reply.__type ? 400 : 200, body: JSON.stringify(reply) } : reply;
      };
    },
    async stop() {
      await front.close();
      client.destroy();
      server.closeAllConnections();
      await new Promise((resolve) => server.close(resolve));
    },
  };
}

export function shardId(index) {
  return `shardId-${String(index).padStart(12, "0")}`;
}
