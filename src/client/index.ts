export { CallError } from "./call-error.js";
export { type Client, connect } from "./client.js";
export { connectLogs, type LogClient } from "./log/client.js";
export type { ConsumeOptions, LeasedShard } from "./log/consumer-types.js";
export type {
  CreateLogOptions,
  LogDescription,
  LogGroup,
  LogName,
  LogPage,
  LogReadOptions,
  LogReceipt,
  LogRecord,
  LogWriter,
  NewLogRecord,
  ProducerOptions,
} from "./log/types.js";
export type { OutgoingRecord, Receipt, SendOptions } from "./request-builder.js";
export type { ClientOptions } from "./route.js";
export type { Sender } from "./sender.js";
export type { Result, ResultBatch, SubscribeOptions, Subscription } from "./subscription.js";
