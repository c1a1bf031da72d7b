// What the engine adds to a call of mapAsync and to a lookup in a broadcast table: one shard, on disk, in this process.
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { computation, count, fileSink, fileSource, type KeyedStream, pipeline, type Stream } from "millrace";

interface Item {
  readonly id: number;
}

interface Case {
  readonly records: number;
  readonly tableRows?: number;
  build(items: KeyedStream<Item>, table: KeyedStream<Item>): Stream<unknown>;
}

function lookUp(records: number, tableRows: number): Case {
  const reader = computation<Item, Item, never, object, { table: Item }>({
    ordered: true,
    processRecord(ctx, { value }) {
      const row = ctx.broadcast("table").get((value.id * 7919) % tableRows);
      if (row) ctx.produce(row);
    },
  });
  return { records, tableRows, build: (items, table) => items.process("read", reader, { broadcast: { table } }) };
}

const CASES: Readonly<Record<string, Case>> = {
  "calls that return at once": { records: 300_000, build: (items) => items.mapAsync("call", async (item) => item) },
  "calls of 50 ms, 500 at a time": {
    records: 50_000,
    build: (items) => items.mapAsync("call", (item) => sleep(50, item), { concurrency: 500 }),
  },
  "lookups in 1,000 rows": lookUp(1_000_000, 1000),
  "lookups in 1,000,000 rows, loading included": lookUp(300_000, 1_000_000),
};

async function measure(folder: string, { records, tableRows = 0, build }: Case): Promise<string> {
  const app = pipeline("calls");
  const read = (name: string, length: number, time?: string): KeyedStream<Item> => {
    const path = join(folder, `${name}.ndjson`);
    writeFileSync(path, Array.from({ length }, (_, id) => `{"id":${id},"at":${1.7e12 + id}}\n`).join(""));
    return app.read(name, fileSource<Item>(path, time ? { time, maxDelay: 0 } : {})).keyBy(({ id }) => id);
  };
  build(read("items", records, "at"), read("rows", tableRows))
    .keyBy(() => "all")
    .aggregate("total", { n: count() })
    .write("out", fileSink(join(folder, "out.ndjson")));

  const [startMs, startCpu] = [performance.now(), process.cpuUsage()];
  const { stages } = await app.run({ state: join(folder, "state") });
  const { user, system } = process.cpuUsage(startCpu);
  const perSecond = Math.round((records * 1000) / (performance.now() - startMs));
  if (stages.total?.received !== records) throw new Error(`${stages.total?.received} of ${records} records came out`);
  return `${perSecond.toLocaleString("en")} | ${((user + system) / records).toFixed(1)}`;
}

console.log("| Work | Records/s | CPU µs a record |\n|---|---|---|");
for (const [name, work] of Object.entries(CASES)) {
  if (!name.includes(process.argv[2] ?? "")) continue;
  const folder = mkdtempSync(join(tmpdir(), "millrace-bench-"));
  try {
    console.log(`| ${name} | ${await measure(folder, work)} |`);
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}
