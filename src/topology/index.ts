export type { Bolt, BoltTask, TaskState, Tuple } from "../model/bolt.js";
export { type TopologyBuilder, topology } from "./builder.js";
export { inputs } from "./grouping.js";
export type { BoltOptions, SpoutOptions, TopologyOptions } from "./options.js";
export type { Spout, SpoutTask } from "./spout.js";
export type { BoltStream, Grouping, SpoutStream, Subscription, TupleStream } from "./streams.js";
