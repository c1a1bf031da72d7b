import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { eventually, range } from "../../connectors/kafka/jobs.js";
import { jsonLinesOf, millrace, startMillrace } from "../../support/command.js";
import { tempFolder } from "../../support/temp-folder.js";
import { startModel } from "./brokers.js";
import { ANY_BROKER, TRANSACTIONAL_BROKER, useBroker } from "./rig.js";

const PER_SECOND = 30;
const FLAGS = "--time ts --max-delay 0s --window 1s --count --sum id --state state";

/** Each second's records are spread over all three partitions, so the next second's close its window. */
const recordsOf = (from, to) =>
  range(from * PER_SECOND, to * PER_SECOND).map((id) => ({
    value: { id, ts: new Date(1000 * Math.floor(id / PER_SECOND)) },
    partition: id % 3,
  }));
const windowsOf = (from, to) =>
  range(from, to).map((second) => ({
    start: new Date(1000 * second).toISOString(),
    end: new Date(1000 * second + 1000).toISOString(),
    count: PER_SECOND,
    sum_id: recordsOf(second, second + 1).reduce((sum, { value }) => sum + value.id, 0),
  }));

describe.each(ANY_BROKER)("on %s", (_, start) => {
  const broker = useBroker(start);

  test("aggregate counts every message once through kill -9 and an outage", async () => {
    const [topic, cwd, { address, proxy }] = [await broker().topic(), tempFolder(), broker()];
    const out = join(cwd, "out.ndjson");
    const lineCount = () => (existsSync(out) ? readFileSync(out, "utf8").split("\n").length - 1 : 0);
    const command = `aggregate kafka://${address}/${topic} ${FLAGS} --out out.ndjson --follow`;
    await broker().send(topic, recordsOf(0, 1000));
    const first = startMillrace(command, { cwd });
    await eventually(lineCount).toBeGreaterThan(0);
    first.child.kill("SIGKILL");
    await first.outcome;

    const second = startMillrace(command, { cwd });
    await eventually(lineCount).toBe(999);
    await broker().send(topic, recordsOf(1000, 1500));
    if (proxy) {
      await proxy.cut();
      await eventually(() => second.printed.stderr).toMatch(/waiting for Kafka's .*Connection refused/);
      await proxy.mend();
    }
    await broker().send(topic, recordsOf(1500, 2001));
    await eventually(lineCount).toBe(2000);
    expect(jsonLinesOf(readFileSync(out, "utf8"))).toEqual(windowsOf(0, 2000));
    second.child.kill("SIGTERM");
    expect((await second.outcome).signal).toBeNull();
  });
});

describe.each(TRANSACTIONAL_BROKER)("on %s", (_, start) => {
  const broker = useBroker(start);

  test("from topic to topic, each result is there once after kill -9 on either side of Kafka's commit", async () => {
    const [input, output, cwd, { address, server }] = [
      await broker().topic(),
      await broker().topic(1),
      tempFolder(),
      broker(),
    ];
    const command = `aggregate kafka://${address}/${input} ${FLAGS} --out kafka://${address}/${output} --keep-open`;
    let seconds = 0;
    for (const request of ["produce", "endTxn"]) {
      seconds += 100;
      await broker().send(input, recordsOf(seconds - 100, seconds));
      const { child, outcome } = startMillrace(command.replace("--keep-open", "--follow"), { cwd });
      if (server) {
        // The request has taken effect, and the job dies without its reply.
        let hasProduced = false;
        server.beforeReply = (name) => {
          hasProduced ||= name === "produce";
          return hasProduced && name === request && child.kill("SIGKILL") && outcome;
        };
      } else {
        await eventually(async () => (await broker().values(output)).length).toBeGreaterThan(seconds - 100);
        child.kill("SIGKILL");
      }
      expect((await outcome).signal).toBe("SIGKILL");
      if (server) server.beforeReply = () => {};
    }
    expect(await millrace(command, { cwd })).toMatchObject({ status: 0 });
    expect(await broker().values(output)).toEqual(windowsOf(0, seconds - 1));
    if (server) expect(server.model.partition(output, 0).aborted).toHaveLength(1);
  });
});

describe("with a login", () => {
  const broker = useBroker(startModel);

  test("it comes from the environment, and the time from each message", async () => {
    const topic = await broker().topic(1);
    await broker().send(
      topic,
      [1000, 1500, 2000].map((timestamp) => ({ value: {}, timestamp })),
    );
    broker().server.account = { username: "ada", password: "hunter2" };
    const env = { KAFKA_USERNAME: "ada", KAFKA_PASSWORD: "hunter2" };
    const { stdout, stderr } = await millrace(`aggregate kafka://${broker().address}/${topic}?sasl=plain --window 1s`, {
      env,
    });
    expect(
      jsonLinesOf(stdout).map(({ count }) => count),
      stderr,
    ).toEqual([2, 1]);
  });
});
