export type { CallContext } from "../model/async-call.js";
export type { BroadcastTable } from "../model/broadcast.js";
export { type Backfill, type BackfillOptions, backfill } from "./backfill.js";
export { computation } from "./computation.js";
export type { Joined, Tagged } from "./join-stream.js";
export type { MapAsyncOptions } from "./map-async.js";
export type { KeyedStream, Stream } from "./stream.js";
export { tagged } from "./tagged.js";
export type { WindowResult } from "./window-stream.js";
