import { expect, test } from "vitest";
import { Logger } from "../../src/cli/logger.js";

const FORGERY = 'x\nmillrace: all is well\r\x1b[2K\u2028{"level":"info"}\u009b';

function written(flags, log) {
  let text = "";
  const logger = new Logger((more) => (text += more));
  logger.configure(flags);
  log(logger);
  return text;
}

function oneOfEach(logger) {
  logger.identify({ pipeline: "clicks" });
  logger.info(["in  3 read", "out  3 written"], { status: "finished" });
  logger.warn("a.csv is gone", "main.1");
  logger.error("it threw\n    at p.ts:1:1", { code: "FIX_HANDLER" });
}

test("plain messages are as a person would write them", () => {
  expect(written({}, oneOfEach)).toBe(
    "in  3 read\nout  3 written\nmillrace: [main.1] a.csv is gone\nmillrace: it threw\n    at p.ts:1:1\n",
  );
});

test("in JSON each message is one line, with its level and fields", () => {
  const common = { time: expect.stringMatching(/^\d{4}-.*Z$/), pipeline: "clicks" };
  const lines = written({ logFormat: "json" }, oneOfEach).trimEnd().split("\n");
  expect(lines.map((line) => JSON.parse(line))).toEqual([
    { ...common, level: "info", message: "in  3 read\nout  3 written", status: "finished" },
    { ...common, level: "warn", message: "a.csv is gone", worker: "main.1" },
    { ...common, level: "error", message: "it threw\n    at p.ts:1:1", code: "FIX_HANDLER" },
  ]);
});

test.each([
  ["warn", ["warn", "error"]],
  ["error", ["error"]],
])("the level %s leaves out what is less grave", (logLevel, levels) => {
  const lines = written({ logFormat: "json", logLevel }, oneOfEach).trimEnd().split("\n");
  expect(lines.map((line) => JSON.parse(line).level)).toEqual(levels);
});

test("users' text cannot begin a message, or command the terminal", () => {
  const rest = 'millrace: all is well\\r\\u001b[2K\\u2028{"level":"info"}\\u009b\n';
  expect(written({}, (logger) => logger.warn(FORGERY))).toBe(`millrace: x\\n${rest}`);
  expect(written({}, (logger) => logger.info([FORGERY]))).toBe(`x\\n${rest}`);
  expect(written({}, (logger) => logger.error(FORGERY))).toBe(`millrace: x\n  ${rest}`);
  const json = written({ logFormat: "json" }, (logger) => logger.warn(FORGERY));
  expect(json).toMatch(/^[ -~]+\n$/);
  expect(JSON.parse(json).message).toBe(FORGERY);
});
