// The running example of "Streaming Systems" (Akidau, Chernyak and Lax). The inputs and the expected panes are those
// published with the book, in github.com/takidau/streamingbook (Apache-2.0).
import { pipeline, session, sum, tumbling } from "millrace";
import { testJob, testSink, testSource } from "millrace/testing";
import { describe, expect, it } from "vitest";

const NOON = Date.parse("2016-01-01T12:00:00Z");
const at = (minutesAndSeconds) => Date.parse(`2016-01-01T12:${minutesAndSeconds}Z`);
const clock = (date) => date.toISOString().slice(14, 19);

/** Each step is the time of arrival, and then a score with its event time, or a watermark. */
const SCRIPT = [
  ["04:59", 5, "00:26"],
  ["05:39", 7, "02:24"],
  ["06:00", "heuristic", "02:00"],
  ["06:13", 3, "03:39"],
  ["06:39", 4, "04:19"],
  ["06:39", 6, "00:53"],
  ["07:06", 8, "03:06"],
  ["07:19", 3, "06:39"],
  ["07:30", "heuristic", "04:00"],
  ["07:40", "heuristic", "06:00"],
  ["08:19", 9, "01:25"],
  ["08:39", "perfect", "02:00"],
  ["08:39", 8, "07:26"],
  ["09:00", 1, "07:46"],
  ["09:00", "perfect", "04:00"],
  ["09:10", "perfect", "06:00"],
  ["09:20", "perfect", "08:00"],
  ["09:30", "heuristic", "08:30"],
  ["10:00"],
];

const EARLY_AND_LATE = { early: { every: "1m" }, allowedLateness: "1000d" };
const total = { score: sum((score) => score) };

async function play(build, { watermark = "held", withSix = false, ...options }) {
  const [app, input, out, late] = [pipeline("scores"), testSource(), testSink(), testSink()];
  const results = build(app.read("scores", input).keyBy(() => "TeamX"));
  results.write("out", out);
  results.late?.write("late", late);
  const job = await testJob(app, { now: NOON, ...options });
  let now = NOON;
  for (const [arrival, what, time] of SCRIPT) {
    await job.advanceClock(at(arrival) - now);
    now = at(arrival);
    if (what === watermark) await job.advanceWatermark(input, at(time));
    else if (typeof what === "number" && (what !== 6 || withSix)) await job.send(input, what, at(time));
  }
  await job.finish();
  return { rows: out.values, dropped: late.values };
}

/** Like `E5 O14`, by what `nameOf` calls each window. */
function panesOf(rows, nameOf) {
  const panes = {};
  for (const row of rows) {
    const pane = `${row.retract ? "-" : ""}${row.timing[0].toUpperCase()}${row.score}`;
    panes[nameOf(row)] = `${panes[nameOf(row)] ?? ""} ${pane}`.trim();
  }
  return panes;
}

describe.each([{}, { restartAfterEveryCommit: true, cacheBytes: 1 }])("team scores, %j", (conditions) => {
  it("2-1: no window", async () => {
    const { rows } = await play((scores) => scores.aggregate("totals", total), conditions);
    expect(rows).toEqual([{ key: "TeamX", score: 48 }]);
  });

  const marked = { panes: "accumulating" };
  const [perfect, heuristic] = [{ watermark: "perfect" }, { watermark: "heuristic" }];
  it.each([
    ["2-2", marked, {}, "O14 | O18 | O4 | O12", []],
    ["2-3", { early: { count: 1 }, onTime: "if-changed" }, {}, "E5 E14 | E7 E10 E18 | E4 | E3 E11 E12", []],
    ["2-5", { early: { every: "2m" } }, {}, "E5 O14 | E18 O18 | E4 O4 | E12 O12", []],
    ["2-6 left", marked, perfect, "O14 | O18 | O4 | O12", []],
    ["2-6 right", marked, heuristic, "O5 | O18 | O4 | O12", [9]],
    ["2-7 left", EARLY_AND_LATE, perfect, "E5 O14 | E10 E18 O18 | E4 O4 | E3 O12", []],
    ["2-7 right", EARLY_AND_LATE, heuristic, "E5 O5 L14 | E10 O18 | E4 O4 | E3 O12", []],
    [
      "2-8",
      { ...EARLY_AND_LATE, allowedLateness: "2m" },
      { ...heuristic, withSix: true },
      "E5 O5 L11 | E10 O18 | E4 O4 | E3 O12",
      [9],
    ],
    ["2-9", { ...EARLY_AND_LATE, panes: "discarding" }, heuristic, "E5 O0 L9 | E10 O8 | E4 O0 | E3 O9", []],
  ])("%s", async (_example, options, script, published, late) => {
    const build = (scores) => scores.window(tumbling("2m"), options).aggregate("windows", total);
    const { rows, dropped } = await play(build, { ...script, ...conditions });
    const panes = panesOf(rows, (row) => clock(row.start));
    expect(Object.keys(panes).sort()).toEqual(["00:00", "02:00", "04:00", "06:00"]);
    expect(["00:00", "02:00", "04:00", "06:00"].map((start) => panes[start]).join(" | ")).toBe(published);
    expect(dropped).toEqual(late);
  });

  it("4-3: sessions, with retractions besides the published panes", async () => {
    const build = (scores) => scores.window(session("1m"), EARLY_AND_LATE).aggregate("sessions", total);
    const { rows } = await play(build, { ...heuristic, ...conditions });
    expect(panesOf(rows, (row) => `${clock(row.start)} to ${clock(row.end)}`)).toEqual({
      "00:26 to 01:26": "E5 O5 -O5",
      "02:24 to 03:24": "E7 -E7",
      "02:24 to 05:19": "E22 O22 -O22",
      "00:26 to 05:19": "L36",
      "06:39 to 07:39": "E3 -E3",
      "06:39 to 08:46": "E12 O12",
    });
  });
});
