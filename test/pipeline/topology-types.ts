import { fileSink, fileSource } from "millrace";
import { inputs, topology } from "millrace/topology";

const app = topology("types");
const orders = app.spout("orders", fileSource<{ id: string; cents: number }>("orders.ndjson"));
const names = app.spout<string, [number, number]>("names", (task) => ({
  next: () => task.emit("ada", [task.resumeAfter?.[0] ?? 0, 1]),
  // @ts-expect-error: an id comes back as it was given
  ack: (id: string) => id,
}));

const sized = inputs({ order: orders.fields((order) => order.id), name: names.all() }).bolt<number, { big: string }>(
  "sized",
  (task) => ({
    execute(tuple) {
      task.emit(tuple, tuple.input === "order" ? tuple.value.cents : tuple.value.length);
      task.emitTo("big", [tuple], "text");
      // @ts-expect-error: only `input` tells which value this is
      tuple.value.cents;
      // @ts-expect-error: the main stream is of numbers
      task.emit(tuple, "text");
      // @ts-expect-error: no such stream
      task.emitTo("small", tuple, "text");
      // @ts-expect-error: the anchor comes first
      task.emit(1);
    },
  }),
);

sized.stream("big").write("big", fileSink<string>("big.ndjson"));
orders.deadLetters.fields((letter) => [letter.tries, letter.value?.id]);
// @ts-expect-error: a field is not an object
orders.fields((order) => order);
// @ts-expect-error: each input needs a grouping
inputs({ order: orders });
