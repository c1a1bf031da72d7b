/** The right to write a shard's log. It ends when anyone takes the shard again, which raises the epoch. */
export interface Lease {
  /** The shard's id, which no other shard of any job ever has. */
  readonly shard: string;
  readonly epoch: number;
}

/** A place in a shard's log: just after an entry. */
export interface Position {
  /** Entries are numbered from 1. */
  readonly sequence: number;
  /** Of that entry. Each entry covers the checksum of the one before, so this names a whole history. */
  readonly checksum: number;
  /** What replaying the log up to here costs, in bytes. */
  readonly weight: number;
}

export const LOG_START: Position = { sequence: 0, checksum: 0, weight: 0 };

/** All of a shard's rows at one position. Its parts are the blobs `SHARD/NAME/0` and up. */
export interface StoredSnapshot {
  readonly name: string;
  readonly position: Position;
  readonly parts: number;
  readonly sizeBytes: number;
  /** Of the last part. */
  readonly checksum: number;
}

export interface LogPage {
  /** The next entries, a bounded number. None if the first of them has been trimmed away. */
  readonly entries: readonly Uint8Array[];
  /** The number of the last entry that the log has taken. */
  readonly last: number;
  readonly snapshot: StoredSnapshot | undefined;
}

/** Every shard's commits, where no host's death can reach them. Any method may reject with an `Outage`. */
export interface CommitLog {
  /**
   * Checks the lease and the number and stores the entry, as one step. False if the lease is lost. Repeating the last
   * append changes nothing, and gives true again.
   */
  append(lease: Lease, sequence: number, entry: Uint8Array): Promise<boolean>;
  /** Undefined when there is no such shard any more. */
  read(shard: string, after: number): Promise<LogPage | undefined>;
  /** Makes a snapshot the latest, and deletes the entries up to `trimmedTo`. False if the lease is lost. */
  adopt(lease: Lease, snapshot: StoredSnapshot, trimmedTo: number): Promise<boolean>;
}

/** Where the parts of snapshots are kept. Any method may reject with an `Outage`. */
export interface Blobs {
  put(name: string, bytes: Uint8Array): Promise<void>;
  get(name: string): Promise<Uint8Array | undefined>;
  /** Deletes a shard's snapshots, or only those whose names sort before `below`. */
  remove(shard: string, below?: string): Promise<void>;
}
