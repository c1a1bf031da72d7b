/** Every shard of a node has a channel to every other, so their cost grows with the square of this. */
export const MAX_WORKERS = 64;

/** How often a worker shows that its event loop still turns. */
export const HEARTBEAT_MS = 200;

/** Any sooner, and one long garbage collection would pass for a hang, or for being behind. */
export const SHORTEST_WAIT_MS = 1000;

/** How many times autoscaling looks at a shard before it takes it to be behind. */
export const LOOKS = 5;
