// An exactly-once counter service. An increment is answered once it is on disk, and counts once however often it is sent.
//
//   millrace run counter.ts --state ./state
//   echo '{"id":"a1","name":"signups","by":2}' | millrace send --id id --state ./state
//   millrace get signups --state ./state
//   millrace tail --state ./state
import { grpcSink, grpcSource, pipeline, sum } from "millrace";

interface Increment {
  name: string;
  by?: number;
}

function validate({ name, by = 1 }: Increment): void {
  if (typeof name !== "string") throw new Error('an increment needs a "name"');
  if (!Number.isSafeInteger(by)) throw new Error('"by" must be a whole number');
}

const app = pipeline("counter");
app
  .read("increments", grpcSource<Increment>({ validate }))
  .keyBy((increment) => increment.name)
  .aggregate("counters", { value: sum((increment) => increment.by ?? 1) })
  .write("changes", grpcSink());

export default app;
