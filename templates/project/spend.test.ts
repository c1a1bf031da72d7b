import assert from "node:assert/strict";
import { test } from "node:test";
import { testJob, testSink, testSource } from "millrace/testing";
import { hourlySpend, type Order, type Spend } from "./spend.js";

const at = (time: string): Date => new Date(`2026-01-01T${time}:00Z`);

/** The real engine, in memory. It crashes after every commit, which must change no result. */
async function start() {
  const ends = { orders: testSource<Order>({ maxDelay: "10m" }), hours: testSink<Spend>(), late: testSink<Order>() };
  const job = await testJob(hourlySpend(ends), { restartAfterEveryCommit: true });
  const order = (id: string, cents: number, time: string): Promise<void> =>
    job.send(ends.orders, { id, customer: "ada", cents, at: at(time).toISOString() }, at(time).getTime());
  return { ...ends, order };
}

test("an hour closes with each of its orders counted once, in whatever order they came", async () => {
  const { order, hours } = await start();
  await order("a", 300, "09:30");
  await order("a", 300, "09:30");
  await order("b", 999, "10:05");
  await order("c", 450, "09:58");
  assert.deepEqual(hours.take(), []);

  await order("d", 999, "10:15");
  assert.deepEqual(hours.take(), [{ key: "ada", start: at("09:00"), end: at("10:00"), orders: 2, cents: 750 }]);
});

test("an order for an hour that has closed is set aside", async () => {
  const { order, hours, late } = await start();
  await order("a", 999, "10:15");
  await order("b", 300, "09:30");
  await order("c", 999, "10:20");
  assert.deepEqual(hours.take(), []);
  assert.deepEqual(
    late.take().map(({ id }) => id),
    ["b"],
  );
});
