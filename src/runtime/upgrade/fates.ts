import type { AnyComputation } from "../../model/topology.js";
import type { StoredInput, StoredStage } from "../folder/manifest.js";

/** A stage that keeps its state, perhaps under a new name. */
export interface KeptStage {
  readonly before: StoredStage;
  readonly now: StoredStage;
  /** Its handlers, if its version has been raised. */
  readonly migration: AnyComputation | undefined;
  /** Those of `now.inputs` that it did not have. */
  readonly newInputs: readonly StoredInput[];
  /** Those of `before.inputs` that it has no more. */
  readonly lostInputs: readonly StoredInput[];
  /** It or a stage upstream has gained or lost an input. */
  readonly isRewired: boolean;
}

export interface DroppedStage {
  readonly before: StoredStage;
  readonly discardsUndelivered: boolean;
}
