export { type SinkCheck, type SinkCheckOptions, type SinkFixture, sinkChecks } from "./sink-checks.js";
export type { SampleRecord, SourceFixture } from "./source-bench.js";
export { type SourceCheck, sourceChecks } from "./source-checks.js";
export { type TestJob, type TestJobOptions, type TestRecord, testJob } from "./test-job.js";
export { type TestSink, testSink } from "./test-sink.js";
export { type TestSource, type TestSourceOptions, testSource } from "./test-source.js";
