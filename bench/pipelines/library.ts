import { count, pipeline, sum, tumbling } from "millrace";
import { events, results } from "./events.js";

const app = pipeline("library");
app
  .read("events", events())
  .keyBy((event) => event.key)
  .window(tumbling("10s"))
  .aggregate("windows", { count: count(), sum_value: sum((event) => event.value) })
  .write("results", results());
export default app;
