import { iterableSource, pipeline } from "millrace";
import { expect, test } from "vitest";

function endless() {
  const app = pipeline("job");
  app.read(
    "in",
    iterableSource(async function* ({ signal }) {
      yield { n: 1 };
      await new Promise((resolve) => signal.addEventListener("abort", resolve));
    }),
  );
  return app;
}

test.each([
  [{ stateDir: "./state" }, 'there is no option "stateDir"; the options are state, '],
  ["./state", "its options go in an object, as in { state: … }"],
])("run(%j) is refused, and does not run in a temporary folder", async (options, message) => {
  await expect(endless().run(options)).rejects.toMatchObject({
    code: "FIX_USAGE",
    message: expect.stringContaining(message),
  });
});

test("an onProgress that throws ends the run, and not the process", async () => {
  const onProgress = () => {
    throw new Error("no dashboard");
  };
  await expect(endless().run({ onProgress })).rejects.toThrow("no dashboard");
});
