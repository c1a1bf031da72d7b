import { fileSink } from "../connectors/file-sink/index.js";
import { type Field, type FieldRow, fieldSource } from "../connectors/file-source/index.js";
import type { Sink } from "../model/sink.js";
import type { Source } from "../model/source.js";
import { type AggregateJob, resultColumns } from "./aggregate-job.js";
import { type System, systemOf } from "./aggregate-urls.js";
import { usageError } from "./exit.js";

/** How `millrace aggregate` reads and writes one system. */
export interface Connector {
  source?(paths: readonly string[], fields: readonly Field[], options: AggregateJob["input"]): Source<FieldRow>;
  sink?(job: AggregateJob): Sink<unknown>;
  /** Its destination may refuse a result. */
  readonly refuses?: boolean;
}

export type Connectors = Readonly<Partial<Record<System, Connector>>>;

const FILES: Connector = {
  source: fieldSource,
  sink: (job) => fileSink(job.out, /\.csv$/i.test(job.out) ? { columns: resultColumns(job) } : {}),
};

const LOADERS: Readonly<Record<System, () => Promise<Connector>>> = {
  file: async () => FILES,
  postgres: async () => ({ sink: (await import("./aggregate-table.js")).tableSink, refuses: true }),
  async s3() {
    const { s3SinkFromUrl, s3SourceFromUrls } = await import("../connectors/s3/from-url.js");
    return { source: s3SourceFromUrls, sink: ({ out }) => s3SinkFromUrl(out) };
  },
  async kinesis() {
    const { kinesisSourceFromUrl } = await import("../connectors/kinesis/from-url.js");
    return { source: ([url], fields, options) => kinesisSourceFromUrl(url!, fields, options) };
  },
  async kafka() {
    const [{ kafkaSinkFromUrl, kafkaSourceFromUrl }, { onlyFields }] = await Promise.all([
      import("../connectors/kafka/from-url.js"),
      import("../connectors/kit/source-options.js"),
    ]);
    return {
      source([url], fields, { format = "json", records, decimalMark, follow, ...options }) {
        if (records !== undefined || !["json", "ndjson"].includes(format)) {
          throw usageError(`each message of ${url} is one JSON record; leave out --format and --records`);
        }
        const finite = !follow && !options.keepOpen;
        return kafkaSourceFromUrl<FieldRow>(url!, { ...options, finite, ...onlyFields(fields, decimalMark) });
      },
      sink: ({ out }) => kafkaSinkFromUrl(out),
      refuses: true,
    };
  },
};

/** Loads only those that the job names. */
export async function loadConnectors({ paths, out }: AggregateJob): Promise<Connectors> {
  const systems = [...new Set([...paths, out].map(systemOf))];
  return Object.fromEntries(await Promise.all(systems.map(async (system) => [system, await LOADERS[system]()])));
}
