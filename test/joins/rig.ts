import { pipeline } from "millrace";
import { testJob, testSink, testSource } from "millrace/testing";

/** Runs `build(left, right)` over two sources whose records all have one key. */
export async function startJoin(build, options = {}) {
  const app = pipeline("test");
  const [left, right, out, late] = [testSource(), testSource(), testSink(), testSink()];
  const joined = build(
    app.read("left", left).keyBy(() => "key"),
    app.read("right", right).keyBy(() => "key"),
  );
  joined.write("out", out);
  joined.late?.write("late", late);
  const seen = watch(app.topology().stages.find((stage) => stage.name === "join").computation);
  const job = await testJob(app, options);
  const advanceTo = async (time) => {
    await job.advanceWatermark(left, time);
    await job.advanceWatermark(right, time);
  };
  return { left, right, out, late, job, advanceTo, seen };
}

/** Notes the most that one call of a join has produced, and what the key held after the last. */
function watch(join) {
  const seen = { mostProduced: 0, held: undefined, state: undefined, afterCall() {} };
  for (const name of ["processRecord", "processTimer"]) {
    const handler = join[name];
    join[name] = (ctx, input) => {
      handler.call(join, ctx, input);
      seen.mostProduced = Math.max(seen.mostProduced, ctx.producedLength / 3);
      Object.assign(seen, { held: join.view(ctx), state: ctx.state.get() });
      seen.afterCall(join, ctx);
    };
  }
  return seen;
}

export const numbered = (count, timestampOf) =>
  Array.from({ length: count }, (_, value) => ({ value, timestamp: timestampOf(value) }));
