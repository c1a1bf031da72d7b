import { MillraceError } from "../../model/errors.js";
import { decodeValue } from "../../state/codec/decoder.js";
import { encodeValue } from "../../state/codec/encoder.js";
import { LOG_POSITION_KEY } from "../../state/row-keys.js";
import type { CompactingStore, RowChange, SnapshotStore } from "../../state/store.js";
import { type CommitLog, LOG_START, type Position, type StoredSnapshot } from "./commit-log.js";
import { checksumOf, decodeEntry, positionAfter } from "./entry.js";
import { damagedSnapshot, readSnapshot, type SnapshotShelf } from "./snapshots.js";

/** In place of a position, while a snapshot is being loaded. */
const HALF_BUILT = "half built";

export type CopyStore = SnapshotStore & CompactingStore;

/** Where a host keeps its copies. Nothing on it is the only copy of anything. */
export interface Disk {
  /** Gives an empty store if it has none for the shard, or a damaged one. */
  open(shard: string): Promise<CopyStore>;
  /** Precondition: it is not open. */
  discard(shard: string): Promise<void>;
}

/** What a shard's rows can be rebuilt from. */
export interface Original extends SnapshotShelf {
  readonly log: CommitLog;
}

/** A shard's rows on one host, as of some position in its log. It is never ahead of the log. */
export class Copy {
  readonly shard: string;
  store!: CopyStore;
  position = LOG_START;
  /** The log's latest, when it was last read. */
  snapshot: StoredSnapshot | undefined;
  /** It has reached the end of the log since it was opened, or last had to start over. */
  hasCaughtUp = false;
  readonly #disk: Disk;
  #isHalfBuilt = false;

  private constructor(shard: string, disk: Disk) {
    this.shard = shard;
    this.#disk = disk;
  }

  static async open(shard: string, disk: Disk): Promise<Copy> {
    const copy = new Copy(shard, disk);
    copy.store = await disk.open(shard);
    const row = copy.store.get(LOG_POSITION_KEY);
    const position = row ? (decodeValue(row) as Position | typeof HALF_BUILT) : LOG_START;
    if (position === HALF_BUILT) copy.#isHalfBuilt = true;
    else copy.position = position;
    return copy;
  }

  /** Precondition: the changes are those of the log's entries up to `position`. */
  async apply(changes: readonly RowChange[], position: Position): Promise<void> {
    await this.store.commit([...changes, { key: LOG_POSITION_KEY, value: encodeValue(position) }]);
    this.position = position;
  }

  /** Reads the log to its end, from a snapshot if need be, or at least up to `sequence`. False if the shard is no more. */
  async catchUp(original: Original, sequence = Number.POSITIVE_INFINITY): Promise<boolean> {
    let vanished: StoredSnapshot | undefined;
    for (;;) {
      const page = await original.persist(() => original.log.read(this.shard, this.position.sequence));
      if (!page) return false;
      const { entries, last, snapshot } = page;
      const { sequence: own } = this.position;
      this.snapshot = snapshot;
      if (own > last)
        throw lostCommits(`this host has commit ${own} of shard ${this.shard}, and its log ends at ${last}`);
      if (snapshot && own < snapshot.position.sequence && (own === 0 || entries.length === 0)) {
        if (snapshot.name === vanished?.name) throw damagedSnapshot(this.shard, snapshot.name, "a part is missing");
        if (!(await this.#rebuild(original, snapshot))) vanished = snapshot;
      } else if (own < last) {
        await this.replay(entries.slice(0, sequence - own));
      } else if (own > 0 && !this.hasCaughtUp) {
        await this.#checkLastCommit(original);
      }
      this.hasCaughtUp ||= this.position.sequence === last;
      if (this.position.sequence >= Math.min(last, sequence)) return true;
    }
  }

  /** Applies the log's next entries, and returns what they changed. */
  async replay(entries: readonly Uint8Array[]): Promise<RowChange[]> {
    let { position } = this;
    const damage = (finding: string): MillraceError =>
      lostCommits(`commit ${position.sequence + 1} of shard ${this.shard} ${finding}`);
    if (entries.length === 0) throw damage("is missing");
    const changes = entries.flatMap((entry) => {
      const decoded = decodeEntry(entry, position.checksum);
      if (!decoded) throw damage("is damaged, or does not follow the one that this host has");
      position = positionAfter(position, entry);
      return decoded;
    });
    await this.apply(changes, position);
    return changes;
  }

  /** With no entry to replay, nothing else would show that the log has come as far by another way. */
  async #checkLastCommit({ log, persist }: Original): Promise<void> {
    const { sequence, checksum } = this.position;
    const entry = (await persist(() => log.read(this.shard, sequence - 1)))?.entries[0];
    if (entry && checksumOf(entry) !== checksum) {
      throw lostCommits(`commit ${sequence} of shard ${this.shard} is not the one that this host has`);
    }
  }

  async #rebuild(shelf: SnapshotShelf, snapshot: StoredSnapshot): Promise<boolean> {
    this.hasCaughtUp = false;
    if (this.#isHalfBuilt || this.position.sequence > 0) {
      await this.store.close();
      this.position = LOG_START;
      await this.#disk.discard(this.shard);
      this.store = await this.#disk.open(this.shard);
    }
    this.#isHalfBuilt = true;
    await this.store.commit([{ key: LOG_POSITION_KEY, value: encodeValue(HALF_BUILT) }]);
    if (!(await readSnapshot(shelf, this.shard, snapshot, (rows) => this.store.commit(rows)))) return false;
    await this.apply([], snapshot.position);
    this.#isHalfBuilt = false;
    return true;
  }
}

/** A host's copy is the last witness of what the database has lost, so this error never leads to its deletion. */
export class LostCommits extends MillraceError {}

function lostCommits(finding: string): MillraceError {
  const cause = "The database has lost commits, as after a failover to a replica that was behind";
  const remedy = "bring back the database as it was, or restore the job from a backup";
  return new LostCommits("RESTORE_STATE", `${finding}. ${cause}; ${remedy}`);
}
