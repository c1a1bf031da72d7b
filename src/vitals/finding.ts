import type { Cause } from "./explanation.js";

/** A cause, before it is known how the question led there. */
export type Finding = Omit<Cause, "path">;

/** A wait that is shorter is how a healthy job looks between two records. */
export const NOTABLE_MS = 1000;
/** A wait that is longer is a stall. */
export const STALL_MS = 5000;
