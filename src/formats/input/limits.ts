/** A longer line, CSV row or JSON element is a bad record. */
export const MAX_RECORD_BYTES = 8 * 1024 * 1024;
export const RECORD_TOO_LONG = "the record is longer than the limit of 8 MiB";

/** Objects and arrays within one record, the record itself included. */
export const MAX_NESTING = 64;

/** A field that none of this many records has is taken for a misspelling. */
export const CENSUS_RECORDS = 10_000;
