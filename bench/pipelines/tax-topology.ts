import { topology } from "millrace/topology";
import { events, results } from "./events.js";

interface Half {
  readonly word: string;
  readonly value: number;
}

const app = topology("tax");
app
  .spout("events", events())
  .shuffle()
  .bolt<Half>(
    "split",
    (task) => ({
      execute(event) {
        const { key, value } = event.value;
        task.emit(event, { word: key, value });
        task.emit(event, { word: `value-${value}`, value });
      },
    }),
    { tasks: 2 },
  )
  .fields((half) => half.word)
  .bolt<Half>("shuffled", (task) => ({ execute: (half) => task.emit(half, half.value) }), { tasks: 2 })
  .write("results", results());
export default app;
