/** Every shard of a node has a channel to every other, so their cost grows with the square of this. */
export const MAX_WORKERS = 64;

/** How often a worker shows that its event loop still turns. */
export const HEARTBEAT_MS = 200;

/** Any sooner, and one long garbage collection would pass for a hang. */
export const SHORTEST_HANG_MS = 1000;
