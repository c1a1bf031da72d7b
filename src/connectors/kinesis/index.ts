export type { AwsConnection } from "../aws/connection.js";
export { type KinesisSinkOptions, kinesisSink } from "./sink.js";
export { type KinesisMessage, type KinesisSourceOptions, kinesisSource } from "./source.js";
