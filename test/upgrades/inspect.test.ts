import { join } from "node:path";
import { computation, fileSource, pipeline } from "millrace";
import { expect, test } from "vitest";
import { jsonLinesOf, millrace, startMillrace } from "../support/command.js";
import { tempFolder } from "../support/temp-folder.js";
import { eventsOf, everyByteOf, pipelineFile } from "./jobs.js";

const KEYS = Array.from({ length: 1500 }, (_, n) => `k${n}`);

test("shows a summary, a stage and a key, from every shard, and changes no byte", async () => {
  const keeper = `byKey.process("keeper", computation({ ordered: true, processRecord(ctx, { timestamp }) {
    ctx.state.set({ big: 2n ** 60n });
    ctx.map("seen", { ttl: "1h" }).set("x", 1);
    ctx.list("recent").push("y");
    ctx.setTimer("quiet", timestamp + 60_000);
    ctx.produce(1);
  } })).write("out", fileSink("out.ndjson"))`;
  const cwd = tempFolder({
    "p.ts": pipelineFile(keeper).replace("maxDelay: 0", 'maxDelay: "1s"'),
    "in.ndjson": eventsOf(KEYS) + eventsOf(["later"], 9),
  });
  expect((await millrace("run p.ts --state s --workers 2", { cwd })).status).toBe(0);
  const before = everyByteOf(cwd);
  const [summary, json, stage, key, limited, absent, unknown, empty] = await Promise.all(
    [
      "s",
      "s --json",
      "s keeper --json",
      "s keeper k7",
      "s keeper --limit 2",
      "s keeper nobody",
      "s typo",
      "nowhere",
    ].map((rest) => millrace(`inspect --state ${rest}`, { cwd })),
  );
  expect(summary.stdout).toMatch(/^keeper +computation +1 +1,500 +1,500 +1,500 +1,500 +1 +1970-01-01T00:00:08.000Z$/m);
  expect(JSON.parse(json.stdout).stages).toMatchObject([
    { name: "in", watermark: 8000, partitions: [{ read: 1501, watermark: 8000 }] },
    { name: "keeper", keys: 1500, timers: 1500, waiting: 1, nextEventTimer: 61_000 },
    { name: "out", received: 1500, unwrittenBytes: 0 },
  ]);
  expect(
    jsonLinesOf(stage.stdout)
      .map((line) => line.key)
      .sort(),
  ).toEqual(KEYS.toSorted());
  expect(stage.stdout).toContain(
    '{"key":"k7","value":{"big":1152921504606846976},"maps":{"seen":[["x",1]]},"lists":{"recent":["y"]},' +
      '"timers":[{"tag":"quiet","time":61000,"domain":"event"}],' +
      '"expiries":[{"map":"seen","entry":"x","time":3601000,"domain":"event"}]}\n',
  );
  expect(key.stdout.split("\n")).toEqual([
    'key "k7"',
    '  value {"big":1152921504606846976}',
    '  map "seen" of 1',
    '    "x": 1',
    '  list "recent" of 1',
    '    "y"',
    '  timer "quiet" at 1970-01-01T00:01:01.000Z (event time)',
    '  entry "x" of map "seen" expires at 1970-01-01T01:00:01.000Z (event time)',
    "",
  ]);
  expect(limited.stdout.match(/^key "/gm)).toHaveLength(2);
  expect([absent, unknown, empty].map(({ status, stderr }) => [status, stderr])).toEqual([
    [1, expect.stringContaining('no state for the key "nobody"')],
    [2, expect.stringContaining('it has "in", "keeper", "out"')],
    [1, expect.stringContaining("holds no job's state")],
  ]);
  expect(everyByteOf(cwd)).toEqual(before);
});

test("streams a large key in order, and ends quietly when its reader has seen enough", async () => {
  const cwd = tempFolder({ "in.ndjson": eventsOf(["a"]) });
  const app = pipeline("job");
  const processRecord = (ctx) => {
    for (let n = 0; n < 20_000; n++) ctx.list("all").push(n);
  };
  app.read("in", fileSource(join(cwd, "in.ndjson"))).process("keeper", computation({ processRecord }));
  await app.run({ state: join(cwd, "s") });
  const [{ lists }] = jsonLinesOf(
    (await millrace(["inspect", "--state", "s", "keeper", "", "--json"], { cwd })).stdout,
  );
  expect(lists.all).toEqual(Array.from({ length: 20_000 }, (_, n) => n));
  const { child, outcome } = startMillrace("inspect --state s keeper", { cwd });
  child.stdout.once("data", () => child.stdout.destroy());
  expect(await outcome).toMatchObject({ status: 0, stderr: "" });
});
