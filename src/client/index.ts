export { CallError } from "./call-error.js";
export { type Client, connect } from "./client.js";
export { connectLogs } from "./log/client.js";
export type { ConsumeOptions, LeasedShard, LogGroup } from "./log/consumer-types.js";
export type {
  LogClient,
  LogDescription,
  LogPage,
  LogReceipt,
  LogRecord,
  LogWriter,
  NewLogRecord,
} from "./log/types.js";
export type { OutgoingRecord, Receipt, SendOptions } from "./request-builder.js";
export type { ClientOptions } from "./route.js";
export type { Sender } from "./sender.js";
export type { Result, ResultBatch, SubscribeOptions, Subscription } from "./subscription.js";
