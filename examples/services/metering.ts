// Usage per customer and hour, from two regions whose gateways retry. An hour is billed once both regions have said that
// it is complete, so a region that is down delays the bill and never makes it wrong. See metering-gateway.ts.
//
//   millrace run metering.ts --state ./state --listen 127.0.0.1:7400
//   millrace tail --state ./state
import { count, fileSink, grpcSink, grpcSource, pipeline, sum, tumbling } from "millrace";
import { z } from "zod";

const Usage = z.object({ at: z.string(), customer: z.string(), tokens: z.int() });
export type Usage = z.infer<typeof Usage>;

const usage = grpcSource({
  schema: Usage,
  time: "at",
  producers: ["eu", "us"],
  watermarks: true,
  idHorizon: "35d",
});

const app = pipeline("metering");
const hours = app
  .read("usage", usage)
  .keyBy((event) => event.customer)
  .window(tumbling("1h"))
  .aggregate("per-hour", { requests: count(), tokens: sum((event) => event.tokens) });

hours.write("bills", grpcSink({ retainFor: "35d" }));
hours.late.write("unbilled", fileSink("unbilled.ndjson"));

export default app;
