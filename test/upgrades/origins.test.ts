import { computation, pipeline } from "millrace";
import { testJob, testSink, testSource } from "millrace/testing";
import { expect, test } from "vitest";

test("records that were under way with no origin can wait in a stage that has become ordered", async () => {
  const [source, sink] = [testSource(), testSink()];
  const version = (ordered) => {
    const processRecord = (ctx, { value }) => {
      if (!ordered && value.id === 1) throw new Error("the fuse blew");
      ctx.produce(value.id);
    };
    const app = pipeline("job");
    app
      .read("in", source)
      .keyBy(({ id }) => id)
      .process("copy", computation({ ordered, processRecord }))
      .write("out", sink);
    return app;
  };
  const ids = Array.from({ length: 40 }, (_, id) => id);
  const job = await testJob(version(false), { shards: 4 });
  await expect(
    job.sendAll(
      source,
      ids.map((id) => ({ value: { id }, timestamp: id })),
    ),
  ).rejects.toThrow("the fuse blew");
  await job.upgrade(version(true));
  await job.finish();
  expect(sink.values.toSorted((a, b) => a - b)).toEqual(ids);
});
