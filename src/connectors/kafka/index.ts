export type { KafkaAccess } from "./cluster.js";
export { type KafkaSinkOptions, kafkaSink } from "./sink.js";
export { type KafkaMessage, type KafkaSourceOptions, kafkaSource } from "./source.js";
