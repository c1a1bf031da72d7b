import { count, fileSink, fileSource, type Pipeline, pipeline, type Sink, type Source, sum, tumbling } from "millrace";

export interface Event {
  readonly ts: number;
  readonly key: string;
  readonly value: number;
}

export const events = (): Source<Event> => fileSource<Event>(process.env.BENCH_IN!, { time: "ts", maxDelay: "2s" });
export const results = <T>(): Sink<T> => fileSink<T>(process.env.BENCH_OUT!);

/** The `window` job, with a user's functions. */
export function windowJob(name: string, source: Source<Event>): Pipeline {
  const app = pipeline(name);
  app
    .read("events", source)
    .keyBy((event) => event.key)
    .window(tumbling("10s"))
    .aggregate("windows", { count: count(), sum_value: sum((event) => event.value) })
    .write("results", results());
  return app;
}
