export type { Aggregate, Results as AggregateResults } from "./aggregates/aggregate.js";
export { distinct } from "./aggregates/distinct.js";
export { max, min } from "./aggregates/extremes.js";
export { first, last } from "./aggregates/first-last.js";
export { quantile } from "./aggregates/quantile.js";
export { count, exactSum, mean, sum } from "./aggregates/sums.js";
export { top } from "./aggregates/top.js";
export { calendar, counted, session, sliding, tumbling, type Window, type WindowSize } from "./windows/window.js";
