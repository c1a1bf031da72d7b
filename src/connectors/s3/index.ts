export type { AwsConnection } from "../aws/connection.js";
export { type S3SinkOptions, s3Sink } from "./sink.js";
export { type S3SourceOptions, s3Source } from "./source.js";
