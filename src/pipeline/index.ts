export { type Backfill, type BackfillOptions, backfill } from "./backfill.js";
export { computation } from "./computation.js";
export { connect } from "./connect.js";
export type { Connected, Joined } from "./join-stream.js";
export type { KeyedStream, Stream } from "./stream.js";
export type { WindowResult } from "./window-stream.js";
