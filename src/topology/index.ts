export type { Bolt, BoltTask, TaskState, Tuple } from "../model/bolt.js";
export { type TopologyBuilder, topology } from "./builder.js";
export { inputs } from "./grouping.js";
export type { BoltOptions, SpoutOptions, TopologyOptions } from "./options.js";
export type { Spout, SpoutTask } from "./spout.js";
export type { BoltInputs, BoltStream, Grouping, SpoutStream, TupleStream } from "./streams.js";
export { type TransactionalBatchesOptions, transactionalBatches } from "./transactional-batches.js";
export {
  type StateEntry,
  type StateStore,
  type TransactionalState,
  transactionalState,
} from "./transactional-state.js";
