export type { CallContext } from "../model/async-call.js";
export type { BroadcastTable } from "../model/broadcast.js";
export { type Backfill, type BackfillOptions, type BackfillStream, backfill, type KeyedBackfill } from "./backfill.js";
export { computation } from "./computation.js";
export type { FullJoinStream, Joined, JoinOptions, JoinStream, Tagged } from "./join-stream.js";
export type { AsyncStream, MapAsyncOptions } from "./map-async.js";
export type {
  DedupStream,
  Flat,
  KeyedStream,
  ProcessStream,
  SourceStream,
  StageOptions,
  Stream,
  TotalStream,
  Written,
} from "./stream.js";
export { tagged } from "./tagged.js";
export type { Windowed, WindowOptions, WindowResult, WindowStream } from "./window-stream.js";
