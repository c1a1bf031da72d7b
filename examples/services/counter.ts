// An exactly-once counter service. An increment is answered once it is on disk, and counts once however often it is sent.
//
//   millrace run counter.ts --state ./state
//   echo '{"id":"a1","name":"signups","by":2}' | millrace send --id id --state ./state
//   millrace get signups --state ./state
//   millrace tail --state ./state
import { grpcSink, grpcSource, pipeline, sum } from "millrace";
import { z } from "zod";

const Increment = z.object({ name: z.string(), by: z.int().default(1) });

const app = pipeline("counter");
app
  .read("increments", grpcSource({ schema: Increment }))
  .keyBy((increment) => increment.name)
  .aggregate("counters", { value: sum((increment) => increment.by) })
  .write("changes", grpcSink());

export default app;
