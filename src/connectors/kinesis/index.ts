export type { AwsConnection } from "../aws/connection.js";
export { kinesisSink } from "./sink.js";
export type { KinesisSinkOptions } from "./sink-options.js";
export { kinesisSource } from "./source.js";
export type { KinesisMessage, KinesisSourceOptions } from "./source-options.js";
