export type { ConnectorCheck } from "./connector-check.js";
export type { SampleRecord } from "./sample-record.js";
export type { SinkFixture } from "./sink-bench.js";
export { type SinkCheckOptions, sinkChecks } from "./sink-checks.js";
export type { SampleOptions, SourceFixture } from "./source-bench.js";
export { sourceChecks } from "./source-checks.js";
export { type TestJob, type TestJobOptions, type TestRecord, testJob } from "./test-job.js";
export { type TestSink, testSink } from "./test-sink.js";
export { type TestSource, type TestSourceOptions, testSource } from "./test-source.js";
