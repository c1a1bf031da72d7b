import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { count, fileSource, pipeline } from "millrace";
import { testSink } from "millrace/testing";
import { expect, it } from "vitest";
import { tempFolder } from "../support/temp-folder.js";

it("a finite run prints every total that runs kept open have begun", async () => {
  const folder = tempFolder({ "in.ndjson": '{"k":"a"}\n{"k":"b"}\n' });
  const path = join(folder, "in.ndjson");
  const out = testSink();
  const run = async (keepOpen) => {
    const app = pipeline("totals");
    const byKey = app.read("in", fileSource(path, { keepOpen })).keyBy((row) => row.k);
    byKey.aggregate("totals", { n: count() }).write("out", out);
    await app.run({ state: join(folder, "state") });
    return out
      .take()
      .map(({ key, n }) => key + n)
      .sort();
  };
  expect(await run(true)).toEqual(["a1", "b1"]);
  appendFileSync(path, '{"k":"a"}\n');
  expect(await run(false)).toEqual(["a2", "b1"]);
});
