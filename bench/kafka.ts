// `kafkaSource` against the bare client's batched consume: the same JSON messages from librdkafka's mock broker, parsed
// and totalled by key. Each time includes connecting and closing, and Millrace's also its state on disk.
import { mkdtempSync, rmSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { pipeline, sum } from "millrace";
import { kafkaSource } from "millrace/kafka";
import { testSink } from "millrace/testing";
import { installKafka } from "../test/servers/kafka/install.js";
import { spawnMock } from "../test/servers/kafka/mock.js";

interface Click {
  readonly user: string;
  readonly ts: number;
  readonly bytes: number;
}

type Native = Record<string, (...args: unknown[]) => unknown>;
/** Gives the total of `bytes`, or of the messages' sizes if it does not parse. */
type Reader = () => Promise<number>;

const TOPIC = "clicks";
const ROUNDS = 3;
/** The mock keeps 5 MiB of each. */
const PARTITIONS = 16;
const MESSAGES = PARTITIONS * 40_000;

const mock = await spawnMock(await installKafka("O2"));
const brokers = `127.0.0.1:${mock.port}`;
const { KafkaConsumer, Producer } = createRequire(import.meta.url)("@confluentinc/kafka-javascript");
const call = <T>(client: Native, method: string, ...args: unknown[]): Promise<T> =>
  Reflect.apply(promisify(client[method]!), client, args);

async function fill(): Promise<{ bytes: number; sizes: number }> {
  await mock.createTopic(TOPIC, PARTITIONS);
  const producer = new Producer({ "bootstrap.servers": brokers, "linger.ms": 1000, "queue.buffering.max.messages": 0 });
  await call(producer, "connect", {});
  const totals = { bytes: 0, sizes: 0 };
  for (let index = 0; index < MESSAGES; index++) {
    const click: Click = { user: `user-${(index * 7919) % 5000}`, ts: 1_767_225_600_000 + index, bytes: index % 9973 };
    const value = Buffer.from(JSON.stringify(click));
    producer.produce(TOPIC, index % PARTITIONS, value);
    totals.bytes += click.bytes;
    totals.sizes += value.length;
  }
  await call(producer, "disconnect", 30_000);
  return totals;
}

/** Fetching waits as little as in Millrace, and the next batch is asked for while this one is worked on. */
async function consumeAll(take: (value: Buffer) => void): Promise<void> {
  const tuning = { "fetch.queue.backoff.ms": 5, "fetch.wait.max.ms": 100, "enable.auto.commit": false };
  const consumer = new KafkaConsumer({ "bootstrap.servers": brokers, "group.id": "bare", ...tuning });
  await call(consumer, "connect", {});
  consumer.setDefaultConsumeTimeout(1);
  consumer.assign(Array.from({ length: PARTITIONS }, (_, partition) => ({ topic: TOPIC, partition, offset: 0 })));
  const batch = (): Promise<{ value: Buffer }[]> => call(consumer, "consume", 2048);
  for (let count = 0, next = batch(); count < MESSAGES; ) {
    const messages = await next;
    count += messages.length;
    if (count < MESSAGES) next = batch();
    for (const { value } of messages) take(value);
  }
  await call(consumer, "disconnect");
}

const consumeOnly: Reader = async () => {
  let sizes = 0;
  await consumeAll((value) => (sizes += value.length));
  return sizes;
};

const consumeAndTotal: Reader = async () => {
  const totals = new Map<string, number>();
  await consumeAll((value) => {
    const { user, bytes } = JSON.parse(value.toString()) as Click;
    totals.set(user, (totals.get(user) ?? 0) + bytes);
  });
  return [...totals.values()].reduce((total, bytes) => total + bytes, 0);
};

const byMillrace: Reader = async () => {
  const state = mkdtempSync(join(tmpdir(), "millrace-bench-"));
  const app = pipeline("bench");
  const totals = testSink<{ bytes: number }>();
  app
    .read("clicks", kafkaSource<Click>(brokers, TOPIC, { time: "ts", maxDelay: "5s", finite: true }))
    .keyBy((click) => click.user)
    .aggregate("totals", { bytes: sum((click) => click.bytes) })
    .write("out", totals);
  await app.run({ state }).finally(() => rmSync(state, { recursive: true, force: true }));
  return totals.values.reduce((total, { bytes }) => total + bytes, 0);
};

try {
  const { bytes, sizes } = await fill();
  const entrants = [
    { name: "Bare client, consuming only", read: consumeOnly, expected: sizes, rate: 0 },
    { name: "Bare client, parsing and totalling", read: consumeAndTotal, expected: bytes, rate: 0 },
    { name: "Millrace, parsing and totalling", read: byMillrace, expected: bytes, rate: 0 },
  ];
  for (let round = 0; round < ROUNDS; round++) {
    for (const entrant of entrants) {
      const startMs = performance.now();
      const total = await entrant.read();
      entrant.rate = Math.max(entrant.rate, (1000 * MESSAGES) / (performance.now() - startMs));
      if (total !== entrant.expected)
        throw new Error(`${entrant.name}: the total is ${total}, not ${entrant.expected}`);
    }
  }
  console.log(`${MESSAGES.toLocaleString("en")} messages in ${PARTITIONS} partitions, the best of ${ROUNDS} rounds\n`);
  console.log("| Reader | Messages/s | Millrace's share of it |\n|---|---|---|");
  for (const { name, rate } of entrants) {
    console.log(
      `| ${name} | ${Math.round(rate).toLocaleString("en")} | ${Math.round((100 * entrants[2]!.rate) / rate)}% |`,
    );
  }
} finally {
  await mock.stop();
}
