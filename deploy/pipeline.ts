// Stands in for your pipeline: counts the events that are sent to it, by name.
import { count, grpcSink, grpcSource, pipeline } from "millrace";

const app = pipeline("events");
app
  .read("events", grpcSource<{ name: string }>())
  .keyBy((event) => event.name)
  .aggregate("counts", { count: count() })
  .write("changes", grpcSink());

export default app;
