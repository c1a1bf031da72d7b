import { inspect } from "node:util";
import { expect, test, vi } from "vitest";
import { kafkaSinkFromUrl, kafkaSourceFromUrl } from "../../../src/connectors/kafka/from-url.js";
import { kafkaSink, kafkaSource } from "../../../src/connectors/kafka/index.js";

const AT = "127.0.0.1:9092";
const source = (options) => () => kafkaSource(AT, "t", options);
const sink = (options) => () => kafkaSink(AT, "t", options);
const url = (rest) => () => kafkaSourceFromUrl(`kafka://${rest}`, {});

test.each([
  ["name the brokers and then the topic", () => kafkaSource("clicks")],
  ["name the brokers and then the topic", () => kafkaSource(AT, [])],
  ["up to 249 letters", () => kafkaSink(AT, "a/b")],
  ['not "***@127.0.0.1:9092"', () => kafkaSink(`ada:hunter2@${AT}`, "t")],
  ['no option "groupId"', source({ groupId: "g" })],
  ["`from` must be", source({ from: "oldest" })],
  ["`from` must be", source({ from: { time: new Date("never") } })],
  ["`group` must be a name", source({ group: "" })],
  ['"auto.offset.reset" is set by Millrace', source({ properties: { "auto.offset.reset": "latest" } })],
  ['"topic.auto.offset.reset" is set by Millrace', source({ properties: { "topic.auto.offset.reset": "latest" } })],
  ["both `cert` and `key`", source({ tls: { cert: "c.pem" } })],
  ["paths of PEM files", source({ tls: { ca: "-----BEGIN CERTIFICATE-----\nMII" } })],
  ["`mechanism` must be one of", source({ sasl: { mechanism: "scram" } })],
  ["set KAFKA_USERNAME and KAFKA_PASSWORD", source({ sasl: { mechanism: "plain", password: "" } })],
  ["`compression` must be one of", sink({ compression: "brotli" })],
  ["`key` must be a function", sink({ key: "user" })],
  ["`format` must be", sink({ format: "avro" })],
  ["expected kafka://HOST:PORT/TOPIC", url(AT)],
  ["ada:***@", url(`ada:hunter2@${AT}/t`)],
  ['no parameter "form"', url(`${AT}/t?form=latest`)],
  ['"tls" must be true or false', url(`${AT}/t?tls=yes`)],
  ['"from" must be', url(`${AT}/t?from=2026-02-30`)],
  ['"from" must be', url(`${AT}/t?from=2026-03-01T00:00`)],
  ["`lastBatch` must be", () => kafkaSinkFromUrl(`kafka://${AT}/t?lastBatch=`)],
])("wrong usage is refused: %s", (complaint, make) => {
  expect(make).toThrow(expect.objectContaining({ code: "FIX_USAGE", message: expect.stringContaining(complaint) }));
});

test("only the topics are stored, and printing shows no password", () => {
  const sasl = { mechanism: "plain", username: "ada", password: "hunter2" };
  for (const connector of [source({ sasl })(), sink({ sasl })()]) {
    expect(inspect(connector, { depth: null })).not.toMatch(/hunter2|127/);
  }
  vi.stubEnv("KAFKA_USERNAME", "ada").stubEnv("KAFKA_PASSWORD", "hunter2");
  const { settings } = url(`${AT},[::1]:9093/b,a?from=2026-03-01T01:00:00+01:00&sasl=plain&tls=true`)();
  vi.unstubAllEnvs();
  expect(settings).toEqual(kafkaSource(AT, ["a", "b"]).settings);
  expect(settings.topics).toBe("a,b");
});
