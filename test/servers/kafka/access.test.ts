import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { connect } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pipeline } from "node:stream";
import { createServer } from "node:tls";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { kafkaSink, kafkaSource } from "../../../src/connectors/kafka/index.js";
import { reading, writing } from "../../connectors/kafka/jobs.js";
import { findOrInstall } from "../support/programs.js";
import { installKafka } from "./install.js";
import { ModelBroker } from "./model-broker.js";

const account = { username: "ada", password: "hunter2-secret" };
const folder = mkdtempSync(join(tmpdir(), "millrace-test-"));
const pem = (name) => join(folder, `${name}.pem`);
afterAll(() => rmSync(folder, { recursive: true }));

beforeAll(async () => {
  await installKafka();
  const openssl = await findOrInstall({ name: "openssl", debian: ["openssl"] });
  const request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -addext subjectAltName=IP:127.0.0.1";
  for (const name of ["server", "client"]) {
    const files = ["-subj", `/CN=${name}`, "-keyout", pem(`${name}-key`), "-out", pem(name)];
    execFileSync(openssl, [...request.split(" "), ...files], { stdio: "pipe" });
  }
});

/** A broker with the topic `t`, behind TLS if that has options. */
async function brokerWith({ onTestFinished }, settings, tls = undefined) {
  const broker = Object.assign(await new ModelBroker().start(), settings);
  broker.model.grow("t", 1);
  onTestFinished(() => broker.stop());
  if (tls) {
    const identity = { cert: readFileSync(pem("server")), key: readFileSync(pem("server-key")) };
    const front = createServer({ ...identity, ...tls }, (socket) =>
      pipeline(socket, connect(broker.port, "127.0.0.1"), socket, () => {}),
    );
    await once(front.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => void front.close());
    broker.advertisedPort = front.address().port;
  }
  return `127.0.0.1:${broker.advertisedPort}`;
}

async function expectRoundTrip(address, access) {
  expect(await writing([1, 2], kafkaSink(address, "t", access)).done).toBeUndefined();
  const { out, done } = reading(kafkaSource(address, "t", { ...access, finite: true }));
  expect(await done).toBeUndefined();
  expect(out.values).toEqual([1, 2]);
}

async function expectRefusal(address, access, complaint) {
  const jobs = [writing([1], kafkaSink(address, "t", access)), reading(kafkaSource(address, "t", access))];
  for (const { done, warnings } of jobs) {
    const error = await done;
    expect(error.message).toMatch(complaint);
    expect([error.stack, error.cause?.stack, warnings].join()).not.toContain("hunter2");
  }
}

describe("SASL", () => {
  test.for(["plain", "scram-sha-256", "scram-sha-512"])("%s logs in, over TLS", async (mechanism, context) => {
    const access = { tls: { ca: pem("server") }, sasl: { mechanism, ...account } };
    await expectRoundTrip(await brokerWith(context, { account }, {}), access);
  });

  test("a login that is cut short is tried again", async (context) => {
    let cuts = 0;
    const beforeReply = (name) => {
      if (name === "saslAuthenticate" && cuts++ < 3) throw new Error("the broker restarts");
    };
    await expectRoundTrip(await brokerWith(context, { account, beforeReply }), {
      sasl: { mechanism: "plain", ...account },
    });
    expect(cuts).toBeGreaterThan(3);
  });

  test("a wrong password stops the job, and is not shown", async (context) => {
    const sasl = { mechanism: "plain", username: "ada", password: "hunter2-wrong" };
    await expectRefusal(await brokerWith(context, { account }), { sasl }, /Authentication fail/);
  });
});

describe("TLS", () => {
  test("a client's certificate is shown", async (context) => {
    const address = await brokerWith(context, {}, { requestCert: true, ca: readFileSync(pem("client")) });
    await expectRoundTrip(address, { tls: { ca: pem("server"), cert: pem("client"), key: pem("client-key") } });
  });

  test("a broker that another authority signed stops the job", async (context) => {
    await expectRefusal(await brokerWith(context, {}, {}), { tls: { ca: pem("client") } }, /certificate verify failed/);
  });

  test("a file that is missing is named", async (context) => {
    await expectRefusal(await brokerWith(context, {}, {}), { tls: { ca: pem("absent") } }, /ssl\.ca\.location/);
  });
});

test("a property that is unknown, or out of bounds, is named", async (context) => {
  await expectRefusal(await brokerWith(context, {}), { properties: { "linger.sm": 5 } }, /linger\.sm/);
  const sink = kafkaSink(await brokerWith(context, {}), "t", { properties: { "max.in.flight": 6 } });
  expect((await writing([1], sink).done).message).toContain("max.in.flight");
});

test("a topic or a transactional id that the login may not use stops the job", async (context) => {
  await expectRefusal(await brokerWith(context, { forbidden: new Set(["t"]) }), {}, /may not see it|authorization/i);
  const address = await brokerWith(context, { forbidden: new Set(["theirs"]) });
  const error = await writing([1], kafkaSink(address, "t", { transactionalId: "theirs" })).done;
  expect(error.message).toMatch(/authorization failed.*"theirs"/i);
});

test("a message that the broker finds too large stops the job, with the way out", async (context) => {
  const address = await brokerWith(context, { maxBatchBytes: 2000 });
  const error = await writing(["x".repeat(3000)], kafkaSink(address, "t")).done;
  expect(error.message).toMatch(/too large.*`maxMessageBytes`/);
});
