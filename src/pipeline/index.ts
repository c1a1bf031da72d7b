export { computation } from "./computation.js";
export type { KeyedStream, Stream, WindowResult } from "./stream.js";
