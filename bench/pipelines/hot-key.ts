// One key holds every record of $INPUT/many, which the records of $INPUT/few then meet. $JOIN names the join.
import { count, fileSink, fileSource, type KeyedStream, pipeline, type Stream, tumbling } from "millrace";

const app = pipeline("hot-key");
const read = (name: string): KeyedStream<unknown> =>
  app.read(name, fileSource(`${process.env.INPUT}/${name}`, { time: "ts", maxDelay: 0 })).keyBy(() => "hot");
const [many, few] = [read("many"), read("few")];

const joins: Record<string, () => Stream<unknown>> = {
  interval: () => many.join("join", few, { within: { before: 0, after: "1h" } }),
  unmatched: () =>
    many.leftJoin(
      "join",
      few.filter(() => false),
      { within: "1h" },
    ),
  window: () => many.join("join", few, { window: tumbling("1d") }),
  "as-of": () => few.union(many).asOfJoin("join", many),
};

joins[process.env.JOIN!]!()
  .aggregate("results", { count: count() })
  .write("out", fileSink(`${process.env.INPUT}/out.ndjson`));

process.on("exit", () => console.log(JSON.stringify(process.cpuUsage())));

export default app;
