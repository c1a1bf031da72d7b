import { computation, pipeline } from "millrace";
import { events, results } from "./events.js";

interface Half {
  readonly word: string;
  readonly value: number;
}

const passOn = computation<Half, Half>({ processRecord: (ctx, record) => ctx.produce(record.value) });

const app = pipeline("tax");
app
  .read("events", events())
  .flatMap(({ key, value }): Half[] => [
    { word: key, value },
    { word: `value-${value}`, value },
  ])
  .keyBy((half) => half.word)
  .process("shuffled", passOn)
  .write("results", results());
export default app;
