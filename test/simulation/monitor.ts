import { readBundle } from "../../src/engine/bundle.js";
import { endsOfChannel } from "../../src/engine/edges.js";
import { type Head, inboxHead, outboxHead, type StageHead, stageHead } from "../../src/engine/head.js";
import type { Delivery, Hello } from "../../src/engine/network.js";
import { PACE_CHANNEL } from "../../src/engine/pace-link.js";
import { TRACKING_CHANNEL } from "../../src/engine/tracker.js";
import type { Guarantee } from "../../src/model/guarantee.js";
import type { Topology } from "../../src/model/topology.js";
import { type Move, rolesIn } from "../../src/reshard/move.js";
import { outboxKey } from "../../src/state/row-keys.js";
import type { RowChange } from "../../src/state/store.js";
import { NOT_STARTED } from "../../src/watermark/progress.js";
import { type Disk, sameBytes } from "./disk.js";
import type { LinkWatcher } from "./network.js";
import type { Scenario } from "./scenario.js";
import { SOURCE } from "./source.js";
import type { World } from "./world.js";

/** Under the weaker guarantees every record carries this, and no row may. */
export const RECORD_MARK = "a record's own bytes";

interface ChannelHistory {
  readonly receiver: string;
  /** Each bundle, as it was first sent. */
  readonly bundles: Uint8Array[];
  announced: number;
}

/** Checks the design's invariants from outside: it sees what is synced and what is sent, and no shard's memory. */
export class Monitor {
  /** In a cluster, an owner that has been replaced may show its old epoch, and repeat what has been forgotten since. */
  allowsStaleOwners = false;
  readonly guarantee: Guarantee;
  readonly #world: World;
  readonly #disks = new Map<string, Disk>();
  /** Each shard's head before it first ran. */
  readonly #births = new Map<string, Head>();
  readonly #scenario: Scenario;
  readonly #enforced: boolean;
  readonly #channels = new Map<string, ChannelHistory>();

  constructor(world: World, scenario: Scenario, enforced: boolean, guarantee: Guarantee = "exactly-once") {
    this.guarantee = guarantee;
    this.#world = world;
    this.#scenario = scenario;
    this.#enforced = enforced;
  }

  watchDisk(shard: string, disk: Disk): void {
    this.#disks.set(shard, disk);
    this.#births.set(shard, disk.head);
    disk.onSynced = (before, changes) => {
      this.#checkCommit(shard, before, disk);
      if (this.guarantee !== "exactly-once") this.#checkNoRecord(shard, changes);
    };
  }

  /** Across a move, the job's counts stay the same, and no computation's watermark over all its shards goes back. */
  checkMove(move: Move, { stages }: Topology): void {
    const { parents, children } = rolesIn(move);
    for (const { name, kind } of stages) {
      const [was, is] = [parents, children].map((shards) => {
        const heads = shards.flatMap((shard) => this.#head(shard).stages.filter((stage) => stage.name === name));
        const counts = heads.flatMap(({ received, produced }) => [received, ...Object.values(produced)]);
        return { total: counts.reduce((sum, count) => sum + count, 0), heads };
      });
      if (was!.total !== is!.total)
        this.broken(3, "move", `the counts of ${name} went from ${was!.total} to ${is!.total}`);
      const slowest = ({ heads }: { heads: StageHead[] }): number =>
        Math.min(...heads.map(({ output }) => output.watermark));
      const haveAllRun = parents.every((parent) => this.#head(parent).epoch > 0);
      if (kind === "computation" && haveAllRun && slowest(is!) < slowest(was!)) {
        this.broken(5, "move", `the watermark of ${name} went back`);
      }
      if (is!.heads.some(({ floors }) => floors.length > 0)) this.#world.count("merge leaves a floor");
    }
  }

  /** A stage's head as a move gave it to the shard. */
  inherited(shard: string, stage: string): StageHead {
    return stageHead(this.#births.get(shard)!, stage);
  }

  broken(invariant: number, shard: string, what: string): void {
    if (this.#enforced) this.#world.fail(shard, `invariant ${invariant}: ${what}`);
  }

  /** How many records a stage has taken in, as far as that is synced. */
  syncedRecords(shard: string, stage: string): number {
    return stageHead(this.#head(shard), stage).received;
  }

  watchLink(sender: string, receiver: string, hello: Hello): LinkWatcher {
    const { channel } = hello;
    const world = this.#world;
    const unacknowledged = new Map<number, number>();
    world.trace?.(sender, `connects ${channel}, holding bundles [${hello.first}, ${hello.next})`);
    this.#checkEpoch(sender, hello.epoch);
    // What a pace link carries is advice on when to read. It is never stored, and decides no result.
    if (channel === PACE_CHANNEL) return { bundleSent: () => world.count("pace is told"), ackSent() {}, ackHeard() {} };
    if (channel.startsWith(TRACKING_CHANNEL)) return { bundleSent() {}, ackSent() {}, ackHeard() {} };
    if (!this.#channels.has(channel)) this.#channels.set(channel, { receiver, bundles: [], announced: NOT_STARTED });
    return {
      bundleSent: (delivery) => {
        const { creditBytes } = this.#scenario.limits;
        const sentBytes = [...unacknowledged.values()].reduce((sum, bytes) => sum + bytes, 0);
        if (sentBytes >= creditBytes) this.broken(8, sender, `sent on ${channel} with no credit left`);
        if (sentBytes + delivery.bundle.length >= creditBytes) world.count("credit runs out");
        unacknowledged.set(delivery.sequence, delivery.bundle.length);
        this.#checkBundle(sender, channel, delivery);
      },
      ackSent: ({ next, epoch }) => {
        world.trace?.(receiver, `acknowledges bundles before ${next} of ${channel}`);
        this.#checkEpoch(receiver, epoch);
        if (next > inboxHead(this.#head(receiver), channel).nextSequence) {
          this.broken(1, receiver, `acknowledged bundle ${next - 1} of ${channel}, which is not synced`);
        }
      },
      ackHeard: ({ next }) => {
        for (const sequence of unacknowledged.keys()) if (sequence < next) unacknowledged.delete(sequence);
      },
    };
  }

  #head(shard: string): Head {
    return this.#disks.get(shard)!.head;
  }

  #checkEpoch(shard: string, epoch: number): void {
    const synced = this.#head(shard).epoch;
    if (epoch < synced && this.allowsStaleOwners) this.#world.count("stale owner is heard");
    else if (epoch !== synced) this.broken(1, shard, `showed epoch ${epoch}, which is not synced`);
  }

  #checkBundle(sender: string, channel: string, { sequence, bundle }: Delivery): void {
    const history = this.#channels.get(channel)!;
    const name = `bundle ${sequence} of ${channel}`;
    const { synced, head } = this.#disks.get(sender)!;
    const isStored = this.guarantee === "exactly-once";
    const isSynced = isStored
      ? sameBytes(synced.get(outboxKey(channel, sequence)), bundle)
      : sequence < outboxHead(head, channel).batches.next;
    const isStaleRepeat = this.allowsStaleOwners && sequence < outboxHead(head, channel).batches.first;
    if (!isSynced && !isStaleRepeat) this.broken(1, sender, `sent ${name}, which is not synced`);
    if (sequence < history.bundles.length) {
      this.#world.trace?.(sender, `sends ${name} again`);
      this.#world.count("bundle is resent");
      if (!sameBytes(history.bundles[sequence], bundle)) this.broken(4, sender, `${name} changed when it was resent`);
      return;
    }
    const dues: number[] = [];
    const { watermark } = readBundle(bundle, {
      receive: (_key, _value, { due }) => dues.push(due),
      absorb: ({ due }) => dues.push(due),
    }).progress;
    this.#world.trace?.(sender, `sends ${name}: due [${dues}], then watermark ${watermark}`);
    const promise = `the watermark ${history.announced} was announced`;
    if (sequence > history.bundles.length && isStored) this.broken(3, sender, `skipped a bundle before ${name}`);
    if (watermark < history.announced) this.broken(5, sender, `${name} goes back to ${watermark}, but ${promise}`);
    if (Math.min(...dues) < history.announced) this.broken(5, sender, `${name} is due at ${dues}, but ${promise}`);
    history.bundles[sequence] = bundle;
    history.announced = watermark;
  }

  #checkCommit(shard: string, before: Head, disk: Disk): void {
    const { head } = disk;
    const rising = (invariant: number, what: string, was: number, is: number): void => {
      if (is < was) this.broken(invariant, shard, `the stored ${what} went back from ${was} to ${is}`);
    };
    this.#world.trace?.(shard, `has synced commit ${head.commit}: ${describeStages(head)}`);
    if (head.commit !== before.commit + 1) this.broken(2, shard, `commit ${head.commit} follows ${before.commit}`);
    rising(7, "epoch", before.epoch, head.epoch);
    for (const { name, output, clock, received } of head.stages) {
      const was = stageHead(before, name);
      rising(5, `output watermark of ${name}`, was.output.watermark, output.watermark);
      rising(5, `input watermark of ${name}`, was.clock, clock);
      rising(3, `record count of ${name}`, was.received, received);
    }
    for (const { channel, progress, nextSequence } of head.inboxes) {
      const was = inboxHead(before, channel);
      rising(5, `watermark of ${channel}`, was.progress.watermark, progress.watermark);
      rising(3, `dedup key of ${channel}`, was.nextSequence, nextSequence);
    }
    const { limits, batchRecords } = this.#scenario;
    const read = stageHead(head, SOURCE).received - stageHead(before, SOURCE).received;
    if (read >= limits.turnUnits + batchRecords) this.broken(8, shard, `read ${read} records in one turn`);
    if (this.guarantee === "exactly-once")
      for (const { name } of head.outboxes) this.#checkOutbox(shard, name, before, disk);
  }

  #checkNoRecord(shard: string, changes: readonly RowChange[]): void {
    if (changes.some(({ value }) => value && Buffer.from(value).includes(RECORD_MARK))) {
      this.#world.fail(shard, `stored a record under ${this.guarantee}`);
    }
  }

  #checkOutbox(shard: string, name: string, before: Head, { head, synced }: Disk): void {
    const { batches, sizeBytes } = outboxHead(head, name);
    const firstAdded = outboxHead(before, name).batches.next;
    const receiver = this.#channels.get(name)?.receiver;
    if (receiver && batches.first > inboxHead(this.#head(receiver), name).nextSequence) {
      this.broken(3, shard, `forgot a bundle of ${name} that its receiver has not synced`);
    }
    let olderBytes = 0;
    let addedBytes = 0;
    for (let number = batches.first; number < batches.next; number++) {
      const rowBytes = synced.get(outboxKey(name, number))?.length ?? Number.NaN;
      if (number < firstAdded) olderBytes += rowBytes;
      else addedBytes += rowBytes;
    }
    if (olderBytes + addedBytes !== sizeBytes) this.broken(8, shard, `the outbox ${name} has lost count of its size`);
    const ends = endsOfChannel(name);
    if (ends?.fromShard === ends?.toShard && ends && batches.first > outboxHead(before, name).batches.first) {
      this.#world.count("backlog is taken");
    }
    if (head.layoutVersion > before.layoutVersion) {
      if (addedBytes > 0 && ends!.toShard !== shard) this.#world.count("bundle is sent on to a child");
      return;
    }
    if (olderBytes < this.#scenario.limits.outboxBytes) return;
    // It was full for the whole turn. So long as such a turn adds nothing, it is never more than one turn over.
    this.#world.count("outbox is full for a whole turn");
    if (addedBytes > 0) this.broken(8, shard, `added ${addedBytes} bytes to the full outbox ${name}`);
  }
}

function describeStages({ stages }: Head): string {
  const at = (watermark: number): string => (watermark === NOT_STARTED ? "" : ` (watermark ${watermark})`);
  return stages.map(({ name, received, output }) => `${name} ${received}${at(output.watermark)}`).join(", ");
}
