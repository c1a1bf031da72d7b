export type { PostgresSinkOptions } from "./options.js";
export { postgresSink } from "./sink.js";
