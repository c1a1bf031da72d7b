// How fast each way of writing a source feeds a counter, beside a file of the same records: one shard, on disk.
import { createReadStream, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { count, customSource, fileSink, fileSource, iterableSource, pipeline, protobuf, type Source } from "millrace";

interface Click {
  readonly user: string;
  readonly ts: number;
  readonly bytes: number;
}

const RECORDS = 1_000_000;
const CHUNK_RECORDS = 2000;
const OPTIONS = { time: "ts", finite: true } as const;

const folder = mkdtempSync(join(tmpdir(), "millrace-bench-"));
const [ndjson, proto] = [join(folder, "in.ndjson"), join(folder, "click.proto")];
const clickAt = (n: number): Click => ({ user: `user-${(n * 7919) % 1000}`, ts: 1.7e12 + n, bytes: n % 1500 });

/** The same chunk again and again, so that only the reading is measured. */
function messages(encode: (click: Click) => Uint8Array, format?: ReturnType<typeof protobuf<Click>>): Source<Click> {
  const chunk = Array.from({ length: CHUNK_RECORDS }, (_, n) => ({ value: encode(clickAt(n)) }));
  async function* read(_partition: string, from = 0): AsyncGenerator<{ messages: typeof chunk; position: number }> {
    for (let at = from; at < RECORDS; at += CHUNK_RECORDS) yield { messages: chunk, position: at + CHUNK_RECORDS };
  }
  const connect = () => ({ partitions: () => ["all"], read });
  return customSource<Click, number>({ name: "memory", connect }, { ...OPTIONS, format });
}

async function* clicks(): AsyncGenerator<Click> {
  for (let n = 0; n < RECORDS; n++) yield clickAt(n);
}

try {
  writeFileSync(ndjson, Array.from({ length: RECORDS }, (_, n) => `${JSON.stringify(clickAt(n))}\n`).join(""));
  writeFileSync(proto, 'syntax = "proto3"; message Click { string user = 1; int64 ts = 2; int32 bytes = 3; }');
  const codec = protobuf<Click>(proto, "Click");
  const sources: Record<string, Source<Click>> = {
    fileSource: fileSource(ndjson, { time: "ts" }),
    "customSource, JSON messages": messages((click) => Buffer.from(JSON.stringify(click))),
    "customSource, Protobuf messages": messages(codec.encode, codec),
    "iterableSource, a stream of lines": iterableSource(() => createReadStream(ndjson), OPTIONS),
    "iterableSource, an async generator": iterableSource(clicks, OPTIONS),
  };
  for (const [name, source] of Object.entries(sources)) {
    const app = pipeline("sources");
    app
      .read("in", source)
      .keyBy((click) => click.user)
      .aggregate("totals", { count: count() })
      .write("out", fileSink(join(folder, `${name}.ndjson`)));
    const [startMs, cpuBefore] = [performance.now(), process.cpuUsage()];
    await app.run();
    const { user, system } = process.cpuUsage(cpuBefore);
    const rate = Math.round(RECORDS / (performance.now() - startMs));
    console.log(`${name}: ${rate}k records/s, ${((user + system) / RECORDS).toFixed(2)} µs of CPU each`);
  }
} finally {
  rmSync(folder, { recursive: true, force: true });
}
