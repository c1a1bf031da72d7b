import * as millrace from "millrace";
import { testSink, testSource } from "millrace/testing";
import { expect, test } from "vitest";

const { backfill, calendar, count, counted, fileSink, fileSource, pipeline, session, sliding, top, tumbling } =
  millrace;
const n = { n: count() };
const timed = () => fileSource("in.ndjson", { time: "ts" });

const CALLS = {
  read: (options, _, app) => app.read("a", testSource(), options),
  write: (options, stream) => stream.write("a", testSink(), options),
  keyBy: (options, stream) => stream.keyBy(String, options),
  dedup: (options, stream) => stream.dedup("a", String, options),
  process: (options, stream) => stream.process("a", { processRecord() {} }, options),
  mapAsync: (options, stream) => stream.mapAsync("a", String, options),
  totals: (options, stream) => stream.aggregate("a", n, options),
  window: (options, stream) => stream.window(tumbling(1), options),
  aggregate: (options, stream) => stream.window(tumbling(1)).aggregate("a", n, options),
  acrossKeys: (options, stream) => stream.window(tumbling(1)).aggregate("a", n).acrossKeys("b", n, options),
  join: (options, stream) => stream.join("a", stream, { within: 1, ...options }),
  asOfJoin: (options, stream) => stream.asOfJoin("a", stream, options),
  drop: (options, _, app) => app.drop("a", options),
  backfill: (options) => backfill(timed(), timed(), { cutover: 0, ...options }),
  tumbling: (options) => tumbling("1d", options),
  sliding: (options) => sliding("2d", "1d", options),
  calendar: (options) => calendar("1d", options),
  session: (options) => session("1m", options),
  counted: (options) => counted(1, options),
  top: (options) => top(1, Number, options),
  fileSource: (options) => fileSource("in.ndjson", options),
  fileSink: (options) => fileSink("out.ndjson", options),
};

// A pipeline's file is run without a check of its types.
test.each(Object.entries(CALLS))("%s refuses a misspelt option", (_, call) => {
  const given = (options) => {
    const app = pipeline("job");
    return call(options, app.read("in", testSource()).keyBy(String), app);
  };
  given({});
  expect(() => given({ timezone: "Europe/Berlin" })).toThrow(/there is no option "timezone"; the options are \w/);
});

test("an option that is given without its name is refused", () => {
  expect(() => tumbling("1d", "Europe/Berlin")).toThrow("tumbling: its options go in an object, as in { timeZone: … }");
});
