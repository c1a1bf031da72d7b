import { execFileSync } from "node:child_process";
import { computation, count, pipeline, sum, tumbling } from "millrace";
import { testJob, testSink, testSource } from "millrace/testing";
import { describe, expect, it } from "vitest";

const n = { n: count() };
const revised = (stream) => stream.window(tumbling(1), { allowedLateness: 1 }).aggregate("first", n);

describe("the builder", () => {
  it.each([
    [(s) => s.aggregate("in", n), /"in" is used twice/],
    [(s) => s.aggregate(" ", n), /an empty name/],
    [(s) => s.write(testSink()), /a sink has no name/],
    [(s) => s.write("out", "out.csv"), /needs a sink/],
    [(s) => s.aggregate("a", {}), /has no aggregate/],
    [(s) => s.aggregate("a", { start: count() }), /"start" is reserved/],
    [(s) => s.aggregate("a", { count }), /call it/],
    [(s) => s.aggregate("a", { own: { create() {}, add() {}, result() {} } }), /lacks merge/],
    [(s) => s.aggregate("a", { total: sum("bytes") }), /sum takes a function/],
    [(s) => s.window("1m"), /like tumbling/],
    [(s) => s.process("p", {}), /needs a processRecord/],
    [(s) => s.union(pipeline("other").read("in", testSource())), /same pipeline/],
    [(s) => s.union(revised(s).map(String)).aggregate("a", n), /"first" may revise .* \.final/],
    [(s) => s.aggregate("live", n).aggregate("a", n), /"live" may revise .* \.final/],
    [(s) => s.aggregate("t", n).final.window(tumbling(1)).aggregate("a", n), /belong to no window/],
  ])("refuses misuse %#", (build, message) => {
    expect(() => build(pipeline("p").read("in", testSource({ live: true })))).toThrow(message);
  });

  it("records nodes and settings", () => {
    const app = pipeline("p");
    const windowed = app.read("in", testSource(), { node: "a" }).window(tumbling("60s"));
    windowed.aggregate("w", n, { node: "b", settings: { key: "user" } }).write("out", testSink(), { node: "c" });
    expect(app.topology().stages).toMatchObject([
      { node: "a" },
      { node: "b", settings: { key: "user", window: "tumbling 1m", "allowed lateness": "0s", aggregates: "n: count" } },
      { node: "c" },
    ]);
  });

  it("runs steps on the value alone, and routes outputs and dead letters", async () => {
    const app = pipeline("p");
    const input = testSource();
    const [main, odd, dead, total] = [testSink(), testSink(), testSink(), testSink()];
    const numbers = app
      .read("in", input)
      .flatMap((line) => line.split(" "))
      .keyBy(() => 2)
      .map(Number.parseInt)
      .filter(Boolean);
    const sorter = computation({
      processRecord(ctx, { value }) {
        if (value < 0) throw new Error("negative");
        if (value % 2) ctx.produceTo("odd", value);
        else ctx.produce([ctx.key, value]);
      },
    });
    const sorted = numbers.process("sort", sorter);
    sorted.write("main", main);
    sorted.output("odd").write("odd", odd);
    sorted.deadLetters.write("dead", dead);
    numbers.union(app.read("other", input)).aggregate("all", n).write("total", total);
    const job = await testJob(app);
    await job.send(input, "10 0 7 -1", 0);
    await job.finish();
    expect([main.values, odd.values, total.values]).toEqual([[["2", 10]], [7], [{ n: 4 }]]);
    expect(dead.values).toMatchObject([{ stage: "sort", value: -1 }]);
  });

  it("infers the types that types.ts expects, and those of the examples", () => {
    const tsc = ["node_modules/typescript/bin/tsc", "-p", "test/pipeline/tsconfig.json"];
    expect(() => execFileSync(process.execPath, tsc, { stdio: "inherit" })).not.toThrow();
  });
});
