import { millrace } from "../../generated/log.js";
import type { RowChange, Store } from "../../state/store.js";
import { LogRefusal, quoted, requireName } from "../refusal.js";
import type { LogView } from "../rows.js";
import { groupKey, groupsKey } from "../rows.js";
import { Group, type GroupView, type Lease, leaseEnded, type Member } from "./group.js";

const { StoredGroups } = millrace.stored.v1;

const MAX_GROUPS = 100;
const LEASE_MS = { least: 100, most: 3_600_000 };

export interface Renewal {
  readonly group: string;
  readonly member: Member;
  readonly released: readonly number[];
}

export interface Leases {
  readonly logId: string;
  readonly leases: readonly Lease[];
  readonly ended: boolean;
}

/** One log's consumer groups, each in a row of its own. */
export class Groups {
  readonly #log: number;
  readonly #byRow: (Group | undefined)[] = [];
  readonly #deletedRows = new Set<number>();
  #lastLease: number;

  constructor(store: Store, log: number) {
    const { rows, lastLease } = StoredGroups.decode(store.get(groupsKey(log)) ?? new Uint8Array());
    this.#log = log;
    this.#lastLease = lastLease;
    for (let row = 0; row < rows; row++) {
      const stored = store.get(groupKey(log, row));
      this.#byRow.push(stored && Group.decode(stored));
    }
  }

  get hasChanged(): boolean {
    return this.#deletedRows.size > 0 || this.#byRow.some((group) => group?.hasChanged);
  }

  /** Of all the rows that it may have. */
  keys(): Buffer[] {
    return [groupsKey(this.#log), ...this.#byRow.map((_, row) => groupKey(this.#log, row))];
  }

  /** `start` is asked only for a new group, and gives its checkpoint in each of the log's shards. */
  renew(renewal: Renewal, start: () => ReadonlyMap<number, number>, log: LogView, nowMs: number): Leases {
    const { group: name, member, released } = renewal;
    requireName(name, "group");
    requireName(member.name, "member");
    if (member.leaseMs < LEASE_MS.least || member.leaseMs > LEASE_MS.most) {
      throw new LogRefusal("INVALID_ARGUMENT", `a lease lasts from 100ms to 1h, not ${member.leaseMs}ms`);
    }
    const group = this.#named(name) ?? this.#add(Group.startingAt(name, start()));
    group.review(log, nowMs);
    const leases = group.renew(member, released, log, nowMs, () => ++this.#lastLease);
    return { logId: log.settings.id, leases, ended: group.isFinished };
  }

  checkpoint(name: string, lease: number, sequence: number, log: LogView, nowMs: number): void {
    const group = this.#named(name);
    if (!group) throw leaseEnded(name, lease);
    group.review(log, nowMs);
    group.checkpoint(lease, sequence, log);
  }

  /** One that is not known may be deleted, so that a retry succeeds. */
  delete(name: string, log: LogView, nowMs: number): void {
    const group = this.#named(name);
    if (!group) return;
    group.review(log, nowMs);
    const [member] = group.view(log).members;
    if (member !== undefined) {
      const problem = `the group ${quoted(name)} has live members, such as ${quoted(member)}`;
      throw new LogRefusal("FAILED_PRECONDITION", `${problem}; stop them, or wait until their leases have run out`);
    }
    const row = this.#byRow.indexOf(group);
    this.#byRow[row] = undefined;
    this.#deletedRows.add(row);
  }

  /** By name. */
  views(log: LogView, nowMs: number): GroupView[] {
    const groups = this.#byRow.filter((group) => group !== undefined);
    for (const group of groups) group.review(log, nowMs);
    return groups.map((group) => group.view(log)).sort((one, other) => (one.name < other.name ? -1 : 1));
  }

  flush(changes: RowChange[]): void {
    if (!this.hasChanged) return;
    for (const [row, group] of this.#byRow.entries()) {
      if (!group?.hasChanged && !this.#deletedRows.has(row)) continue;
      changes.push({ key: groupKey(this.#log, row), value: group?.encode() });
      if (group) group.hasChanged = false;
    }
    this.#deletedRows.clear();
    const stored = { rows: this.#byRow.length, lastLease: this.#lastLease };
    changes.push({ key: groupsKey(this.#log), value: StoredGroups.encode(stored).finish() });
  }

  #named(name: string): Group | undefined {
    return this.#byRow.find((group) => group?.name === name);
  }

  #add(group: Group): Group {
    const free = this.#byRow.indexOf(undefined);
    if (free < 0 && this.#byRow.length === MAX_GROUPS) {
      const wayOut = 'delete some with "millrace log delete-group"';
      throw new LogRefusal("RESOURCE_EXHAUSTED", `a log has at most ${MAX_GROUPS} groups; ${wayOut}`);
    }
    this.#byRow[free < 0 ? this.#byRow.length : free] = group;
    return group;
  }
}
