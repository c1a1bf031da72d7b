import { fileSink, fileSource, type Sink, type Source } from "millrace";

export interface Event {
  readonly ts: number;
  readonly key: string;
  readonly value: number;
}

export const events = (): Source<Event> => fileSource<Event>(process.env.BENCH_IN!, { time: "ts", maxDelay: "2s" });
export const results = <T>(): Sink<T> => fileSink<T>(process.env.BENCH_OUT!);
