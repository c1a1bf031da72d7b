import { expect, test } from "vitest";
import { messagesOf, sentAfterMs } from "../../templates/demo-gateways.js";
import { startMillrace } from "../support/command.js";

const GATEWAYS = ["berlin", "lisbon", "oslo"];
const ticks = (count: number) => Array.from({ length: count }, (_, tick) => tick);

test("the demo closes windows, serves its console, and stops on Ctrl-C", async () => {
  const { child, printed, outcome } = startMillrace("demo");
  await expect
    .poll(() => printed.stdout, { timeout: 40_000 })
    .toMatch(/^{"key":"\w+","start":.*"payments":\d+,"cents":\d+}\n/);
  const url = /console at (http:\/\/127\.0\.0\.1:\d+\/)/.exec(printed.stderr)![1];
  expect(await (await fetch(url)).text()).toContain("console.js");
  const { stages } = await (await fetch(`${url}api/vitals`)).json();
  expect(stages.map(({ name }) => name)).toContain("takings");
  child.kill("SIGINT");
  expect((await outcome).status).toBe(0);
});

test("its first 20 seconds have late, repeated and unreadable payments, which a replay repeats", () => {
  const sent = () =>
    ticks(200).flatMap((tick) =>
      GATEWAYS.flatMap((gateway) => messagesOf(gateway, { startMs: 0, tick }).map(({ value }) => ({ tick, value }))),
    );
  const all = sent();
  const whole = all.filter(({ value }) => value.endsWith("}"));
  expect(whole.length).toBeLessThan(all.length);
  expect(new Set(whole.map(({ value }) => value)).size).toBeLessThan(whole.length);
  expect(whole.some(({ tick, value }) => tick * 100 - Date.parse(JSON.parse(value).at) > 7000)).toBe(true);
  expect(sent()).toEqual(all);
});

test("each gateway falls silent in its turn, and keeps its order", () => {
  const silences = GATEWAYS.map((gateway) => {
    const times = ticks(2100).map((tick) => sentAfterMs(gateway, tick));
    expect(times).toEqual(times.toSorted((one, other) => one - other));
    return times.flatMap((time, tick) => (time - times[tick - 1] > 100 ? [[tick * 100, time]] : []));
  });
  expect(silences).toEqual([[[165_000, 190_000]], [[95_000, 120_000]], [[25_000, 50_000]]]);
});
