export { computation } from "./computation.js";
export type { KeyedStream, Stream } from "./stream.js";
export type { WindowResult } from "./window-stream.js";
