/**
 * The most results that one call of a join produces, and the most records of a side that it frees. A timer takes up
 * the rest, so a commit may come in between, and a key's size never decides how much memory a turn needs.
 */
export const STEP_RECORDS = 256;
