export { archiveSource } from "./connectors/archive/source.js";
export type { AwsConnection } from "./connectors/aws/connection.js";
export { type FileSinkOptions, fileSink } from "./connectors/file-sink/index.js";
export { type FileSourceOptions, fileSource } from "./connectors/file-source/index.js";
export { type GrpcSinkOptions, grpcSink } from "./connectors/grpc-sink/index.js";
export { type GrpcSourceOptions, grpcSource } from "./connectors/grpc-source/index.js";
export { type HttpSourceOptions, httpSource } from "./connectors/http/source.js";
export { type IterableSourceOptions, iterableSource } from "./connectors/iterable/index.js";
export type { StoredBatchId } from "./connectors/kit/sink-destination.js";
export type { BatchOptions } from "./connectors/kit/sink-options.js";
export {
  type BatchCall,
  type SinkCall,
  type TransactionalSinkOptions,
  transactionalSink,
} from "./connectors/kit/sink-transactional.js";
export { customSource } from "./connectors/kit/source.js";
export type { MessageSourceOptions } from "./connectors/kit/source-options.js";
export type {
  ConnectContext,
  Message,
  SourceChunk,
  SourceConnection,
  SourceConnector,
  SourcePartition,
} from "./connectors/kit/source-types.js";
export { type LogSinkOptions, logSink } from "./connectors/log/sink.js";
export { type LogSourceOptions, logSource } from "./connectors/log/source.js";
export type { LogStreamOptions } from "./connectors/log/source-options.js";
export {
  type ComputationServer,
  type RemoteOptions,
  remote,
  type ServeOptions,
  serve,
} from "./connectors/remote/index.js";
export { webhookSink } from "./connectors/webhook/index.js";
export type { WebhookSinkOptions } from "./connectors/webhook/options.js";
export type { MessageCodec } from "./formats/message-codec.js";
export { type ProtobufOptions, protobuf } from "./formats/protobuf/index.js";
export type { NoTables } from "./model/broadcast.js";
export type { Combiner } from "./model/combiner.js";
export type { Computation, Context, DeadLetter, NoOutputs } from "./model/computation.js";
export { Decimal, type Numeric } from "./model/decimal.js";
export type { Duration } from "./model/duration.js";
export { type ErrorCode, MillraceError } from "./model/errors.js";
export type { Guarantee } from "./model/guarantee.js";
export type { Expiry, ListState, MapState, ValueState } from "./model/keyed-state.js";
export type { MigrationContext, OldState } from "./model/migration.js";
export type { KeyedRecord, TimeDomain, Timer } from "./model/record.js";
export type { Schema } from "./model/schema.js";
export type { Sink } from "./model/sink.js";
export type { BadRecord, KeyedSource, Source } from "./model/source.js";
export * from "./operators/index.js";
export * from "./pipeline/index.js";
export type { Security } from "./rpc/security.js";
export { type Pipeline, type PipelineOptions, pipeline } from "./runtime/app.js";
export type { JobReport, StageReport } from "./runtime/report.js";
export type { RunOptions } from "./runtime/run-options.js";
