import { millrace } from "../../generated/log.js";
import { ENDED } from "../../watermark/progress.js";
import { isOpen, totalAt } from "../lineage.js";
import { LogRefusal, quoted } from "../refusal.js";
import type { LogView, Shard } from "../rows.js";

const { StoredGroup } = millrace.stored.v1;

const MAX_MEMBERS = 1000;
const UNLEASED = { member: "", lease: 0 };

/** A group's standing in one shard. Invariant: one that is `finished` has no lease, and its parents are finished. */
export interface GroupShard {
  readonly id: number;
  checkpoint: number;
  finished: boolean;
  member: string;
  lease: number;
}

export interface Member {
  readonly name: string;
  readonly leaseMs: number;
  readonly leaving: boolean;
}

export interface Lease extends Readonly<GroupShard> {
  readonly handOver: boolean;
}

export interface GroupView {
  readonly name: string;
  readonly members: readonly string[];
  /** Those that are not finished. `lag` counts the records after the checkpoint. */
  readonly shards: readonly (Readonly<GroupShard> & { readonly lag: number })[];
}

/** One consumer group: its checkpoints, its members, and which of them holds each shard. */
export class Group {
  readonly name: string;
  /** Its row is to be written. */
  hasChanged = false;
  #shards: GroupShard[];
  readonly #members = new Map<string, Member>();
  /** Not stored, so that a renewal costs no commit. After a restart, each member has one more lease's time. */
  readonly #expiryMs = new Map<string, number>();

  static decode(row: Uint8Array): Group {
    const stored = StoredGroup.decode(row);
    const shards = (stored.shards as GroupShard[]).map(({ id, checkpoint, finished, member, lease }) => {
      return { id, checkpoint, finished, member, lease };
    });
    const group = new Group(stored.name, shards);
    for (const { name, leaseMs, leaving } of stored.members as Member[]) {
      group.#members.set(name, { name, leaseMs, leaving });
    }
    return group;
  }

  static startingAt(name: string, checkpoints: ReadonlyMap<number, number>): Group {
    const shards = Array.from(checkpoints, ([id, checkpoint]) => ({ id, checkpoint, finished: false, ...UNLEASED }));
    return Object.assign(new Group(name, shards), { hasChanged: true });
  }

  private constructor(name: string, shards: GroupShard[]) {
    this.name = name;
    this.#shards = shards;
  }

  get isFinished(): boolean {
    return this.#shards.every(({ finished }) => finished);
  }

  encode(): Uint8Array {
    return StoredGroup.encode({ name: this.name, shards: this.#shards, members: [...this.#members.values()] }).finish();
  }

  /** Ends the leases that have run out, and takes in the log's new shards. Call it before any other method. */
  review({ settings }: LogView, nowMs: number): void {
    for (const { name, leaseMs } of this.#members.values()) {
      if (!this.#expiryMs.has(name)) this.#expiryMs.set(name, nowMs + leaseMs);
      if (nowMs >= this.#expiryMs.get(name)!) this.#remove(name);
    }
    const listed = new Set(settings.shards.map(({ id }) => id));
    for (let id = this.#shards.at(-1)!.id + 1; id <= settings.shards.at(-1)!.id; id++) {
      this.#shards.push({ id, checkpoint: 0, finished: false, ...UNLEASED });
    }
    // One that the log has forgotten before it was finished stays, so that its reader is told of the loss.
    this.#shards = this.#shards.filter(({ id, finished }) => !finished || listed.has(id));
  }

  /** Returns all that the member holds. `newLease` gives the id of each lease that is granted. */
  renew(member: Member, released: readonly number[], log: LogView, nowMs: number, newLease: () => number): Lease[] {
    const { name } = member;
    const known = this.#members.get(name);
    if (!known && this.#members.size >= MAX_MEMBERS) {
      throw new LogRefusal("RESOURCE_EXHAUSTED", `a group has at most ${MAX_MEMBERS} members`);
    }
    this.hasChanged ||= known?.leaseMs !== member.leaseMs || known.leaving !== member.leaving;
    this.#members.set(name, member);
    this.#expiryMs.set(name, nowMs + member.leaseMs);
    for (const shard of this.#heldBy(name)) if (released.includes(shard.lease)) this.#change(shard, UNLEASED);

    const ready = this.#finishAndListReady(log);
    const share = this.#shareOf(member, ready);
    const wanted = Math.max(0, share - this.#heldBy(name).length);
    for (const shard of ready.filter(({ lease }) => lease === 0).slice(0, wanted)) {
      this.#change(shard, { member: name, lease: newLease() });
    }
    const held = this.#heldBy(name).sort((one, other) => one.lease - other.lease);
    if (member.leaving && held.length === 0) this.#remove(name);
    return held.map((shard, index) => ({ ...shard, handOver: index >= share }));
  }

  checkpoint(lease: number, sequence: number, log: LogView): void {
    const shard = lease === 0 ? undefined : this.#shards.find((held) => held.lease === lease);
    if (!shard) throw leaseEnded(this.name, lease);
    const listed = log.settings.shards.find(({ id }) => id === shard.id);
    const total = listed ? totalAt(log.head.tip, listed) : shard.checkpoint;
    if (sequence > total) {
      throw new LogRefusal("OUT_OF_RANGE", `shard ${shard.id} has had ${total} records, and so no record ${sequence}`);
    }
    if (sequence > shard.checkpoint) this.#change(shard, { checkpoint: sequence });
  }

  view({ settings, head }: LogView): GroupView {
    const totals = new Map(settings.shards.map((shard) => [shard.id, totalAt(head.tip, shard)]));
    const shards = this.#shards
      .filter(({ finished }) => !finished)
      .map((shard) => ({ ...shard, lag: (totals.get(shard.id) ?? shard.checkpoint) - shard.checkpoint }));
    return { name: this.name, members: [...this.#members.keys()].sort(), shards };
  }

  /** A shard is finished when it can take no more, is checkpointed at its end, and its processor has let go of it. */
  #finishAndListReady({ settings, head }: LogView): GroupShard[] {
    const listed = new Map<number, Shard>(settings.shards.map((shard) => [shard.id, shard]));
    const unfinished = new Set<number>();
    const ready: GroupShard[] = [];
    for (const standing of this.#shards) {
      if (standing.finished) continue;
      const shard = listed.get(standing.id);
      const waits = shard?.parents.some((parent) => unfinished.has(parent));
      const isComplete = shard !== undefined && (!isOpen(shard) || head.watermark === ENDED);
      if (!waits && isComplete && standing.lease === 0 && standing.checkpoint === totalAt(head.tip, shard)) {
        this.#change(standing, { finished: true });
        continue;
      }
      unfinished.add(standing.id);
      if (!waits) ready.push(standing);
    }
    return ready;
  }

  /** Shares differ by at most one. The larger go to those who hold the most, so that as few shards move as can be. */
  #shareOf(member: Member, ready: readonly GroupShard[]): number {
    if (member.leaving) return 0;
    const counts = new Map<string, number>();
    for (const { member: name } of ready) counts.set(name, (counts.get(name) ?? 0) + 1);
    const staying = [...this.#members.values()]
      .filter(({ leaving }) => !leaving)
      .sort((one, other) => (counts.get(other.name) ?? 0) - (counts.get(one.name) ?? 0));
    const takesExtra = staying.indexOf(member) < ready.length % staying.length;
    return Math.floor(ready.length / staying.length) + (takesExtra ? 1 : 0);
  }

  #heldBy(member: string): GroupShard[] {
    return this.#shards.filter((shard) => shard.member === member);
  }

  #remove(member: string): void {
    for (const shard of this.#heldBy(member)) this.#change(shard, UNLEASED);
    this.#members.delete(member);
    this.#expiryMs.delete(member);
    this.hasChanged = true;
  }

  #change(shard: GroupShard, change: Partial<GroupShard>): void {
    Object.assign(shard, change);
    this.hasChanged = true;
  }
}

export function leaseEnded(group: string, lease: number): LogRefusal {
  const problem = `lease ${lease} of the group ${quoted(group)} has ended, so its checkpoint is not taken`;
  return new LogRefusal("ABORTED", `${problem}; the shard's next holder goes on from the last one that was`);
}
