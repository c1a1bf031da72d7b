// Counts the words of lines.ndjson, such as {"text":"the cow jumped over the moon"}. Each line of counts.ndjson is a
// word's count so far. After a crash no word is missed, but one may be counted twice.
//
//   millrace run examples/topologies/word-count.ts --state state --workers 2
import { fileSink, fileSource } from "millrace";
import { topology } from "millrace/topology";

const app = topology("word-count");
const lines = app.spout("lines", fileSource<{ text: string }>("lines.ndjson"));

const words = lines.shuffle().bolt<string>(
  "split",
  (task) => ({
    execute(line) {
      for (const word of line.value.text.toLowerCase().match(/\p{L}+/gu) ?? []) task.emit(line, word);
    },
  }),
  { tasks: 4 },
);

const counts = words
  .fields((word) => word)
  .bolt<{ word: string; count: number }>(
    "count",
    (task) => ({
      execute(word) {
        const count = (task.state.get<number>(word.value) ?? 0) + 1;
        task.state.set(word.value, count);
        task.emit(word, { word: word.value, count });
      },
    }),
    { tasks: 4 },
  );

counts.write("counts", fileSink("counts.ndjson"));

export default app;
