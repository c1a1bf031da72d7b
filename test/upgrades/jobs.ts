import { createHash } from "node:crypto";
import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { LIBRARY_URL } from "../support/command.js";

export function pipelineFile(body: string): string {
  return `import * as fs from "node:fs";
    import { computation, count, fileSink, fileSource, pipeline, tumbling } from "${LIBRARY_URL}";
    const app = pipeline("job");
    const input = app.read("in", fileSource("in.ndjson", { time: "ts", maxDelay: 0, keepOpen: true }));
    const byKey = input.keyBy((value) => value.key);
    ${body};
    export default app;`;
}

/** Counts by key, and shows each new count. `members` are added to the computation. */
export function counter({ name = "count", members = "", options = "{}" } = {}): string {
  return `byKey.process("${name}", computation({
      processRecord(ctx, { key }) {
        ctx.state.set((ctx.state.get() ?? 0) + 1);
        ctx.produce({ key, count: ctx.state.get() });
      },
      ${members}
    }), ${options}).write("out", fileSink("out.ndjson"))`;
}

export function eventsOf(keys: readonly string[], seconds = 1): string {
  return keys.map((key) => `${JSON.stringify({ key, ts: new Date(seconds * 1000) })}\n`).join("");
}

/** Every file and folder, locks and LevelDB's own logs included. */
export function everyByteOf(folder: string): Record<string, string> {
  const hash = (path: string) =>
    statSync(path).isFile() ? createHash("sha1").update(readFileSync(path)).digest("hex") : "";
  const names = readdirSync(folder, { recursive: true, encoding: "utf8" });
  return Object.fromEntries(names.map((name) => [name, hash(join(folder, name))]));
}
