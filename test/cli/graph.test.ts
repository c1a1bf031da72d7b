import { expect, test } from "vitest";
import { mermaidOf } from "../../src/cli/graph-mermaid.js";
import { computation, count, fileSink, fileSource, pipeline, tumbling } from "../../src/index.js";

const nothing = computation({ processRecord() {} });

test("stages are boxes, and a further output names its arrow", () => {
  const app = pipeline("clicks");
  const minutes = app
    .read("clicks", fileSource("in.ndjson", { time: "ts", maxDelay: "1s" }))
    .keyBy((click) => click.user)
    .window(tumbling("1m"))
    .aggregate("per-minute", { count: count() });
  minutes.write("minutes", fileSink("out.ndjson"));
  minutes.late.write("too_late", fileSink("late.ndjson"));
  expect(mermaidOf(app.topology())).toBe(`flowchart LR
  s0(["clicks<br>(file)"])
  s1["per-minute<br>(window)"]
  s2[("minutes<br>(file)")]
  s3[("too_late<br>(file)")]
  s0 --> s1
  s1 --> s2
  s1 -->|"late"| s3
`);
});

test("nodes are groups, and users' names stay text", () => {
  const app = pipeline("odd");
  app
    .read('"] --> x\n<b>é</b>', fileSource("in.ndjson"))
    .keyBy(String)
    .process("_a_ `b` %%{c} #1; direction TB", nothing, { node: "end" });
  expect(mermaidOf(app.topology())).toBe(`flowchart LR
  subgraph n0["main"]
    s0(["#34;#93;#32;#45;#45;#62;#32;x#10;#60;b#62;é#60;#47;b#62;<br>(file)"])
  end
  subgraph n1["end"]
    s1["#95;a#95;#32;#96;b#96;#32;#37;#37;#123;c#125;#32;#35;1#59;#32;direction#32;TB"]
  end
  s0 --> s1
`);
});
