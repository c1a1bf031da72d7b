/** The limits that log.proto states. */
export const MAX_APPEND_RECORDS = 10_000;
export const MAX_RECORD_BYTES = 1 << 20;
export const MAX_KEY_BYTES = 4 << 10;
export const MAX_NAME_LENGTH = 256;
export const MAX_LOGS = 1000;
export const MAX_OPEN_SHARDS = 256;
export const MAX_PRODUCERS = 10_000;
/** Open and closed. To stay within it, closed shards that retain nothing are forgotten, oldest first. */
export const MAX_LISTED_SHARDS = 4096;
/** A retry gets the same answer while it is among this many of its producer's latest appends. */
export const REMEMBERED_APPENDS = 100;

/** Starts the name of a producer that may be forgotten once it has been silent for `TEMPORARY_SILENCE_MS`. */
export const TEMPORARY_MARK = "~";
export const TEMPORARY_SILENCE_MS = 10 * 60_000;

export const DEFAULT_RETENTION_MS = 24 * 3_600_000;
