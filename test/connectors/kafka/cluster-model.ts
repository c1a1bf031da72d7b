/** A broker's refusal, by its name in the Kafka protocol. */
export class Refusal extends Error {}

class Partition {
  start = 0;
  end = 0;
  /** `{ base, count, producerId, data }`, or a marker: `{ base, count: 1, producerId, commits }`. */
  batches = [];
  /** The first offset of each producer's open transaction. */
  open = new Map();
  aborted = [];

  /** Readers of committed messages get nothing from here on, whoever wrote it. */
  get stableEnd() {
    return Math.min(this.end, ...this.open.values());
  }

  append(batch) {
    const base = this.end;
    this.batches.push({ ...batch, base });
    this.end += batch.count;
    return base;
  }

  /** What a reader of committed messages is sent. It is to drop the markers and the aborted batches itself. */
  fetch(offset) {
    if (offset < this.start || offset > this.end) throw new Refusal("OFFSET_OUT_OF_RANGE");
    const { stableEnd } = this;
    return this.batches.filter(({ base, count }) => base + count > offset && base < stableEnd);
  }

  isAborted({ producerId, base }) {
    return this.aborted.some((span) => span.producerId === producerId && span.first <= base && base < span.last);
  }

  /** -2 is the start and -1 the end. A time that no message has reached gives -1. */
  offsetAt(time) {
    if (time < 0) return time === -2 ? this.start : this.stableEnd;
    return this.fetch(this.start).find(({ timestamp }) => timestamp >= time)?.base ?? -1;
  }

  /** Retention. */
  deleteBefore(offset) {
    this.start = offset;
    this.batches = this.batches.filter(({ base, count }) => base + count > offset);
  }

  /** Compaction removes messages, and leaves the offsets of the rest and of both ends as they were. */
  compact(isKept) {
    this.batches = this.batches.filter(isKept);
  }
}

/** Kafka's logs, transactions and group offsets, as its documentation describes them. Batches are opaque. */
export class ClusterModel {
  topics = new Map();
  /** By `group/topic/partition`. */
  groupOffsets = new Map();
  #producers = new Map();

  /** Creates the topic, or adds partitions to it. */
  grow(topic, count) {
    const partitions = this.topics.get(topic) ?? [];
    while (partitions.length < count) partitions.push(new Partition());
    this.topics.set(topic, partitions);
  }

  partition(topic, index) {
    const partition = this.topics.get(topic)?.[index];
    if (!partition) throw new Refusal("UNKNOWN_TOPIC_OR_PARTITION");
    return partition;
  }

  /** Aborts what the last holder of the id left open, and fences it. */
  initProducer(transactionalId) {
    const first = { id: this.#producers.size + 1, epoch: -1, partitions: new Set(), offsets: new Map() };
    const state = this.#producers.get(transactionalId) ?? first;
    this.#producers.set(transactionalId, state);
    this.#fence(state);
    return { transactionalId, id: state.id, epoch: state.epoch };
  }

  /** What the coordinator does after `transaction.timeout.ms`. */
  timeOutTransactions() {
    for (const state of this.#producers.values()) if (state.partitions.size > 0) this.#fence(state);
  }

  append(topic, index, batch, producer) {
    const partition = this.partition(topic, index);
    if (!producer) return partition.append(batch);
    this.check(producer).partitions.add(partition);
    if (!partition.open.has(producer.id)) partition.open.set(producer.id, partition.end);
    return partition.append({ ...batch, producerId: producer.id });
  }

  stageOffset(producer, key, value) {
    this.check(producer).offsets.set(key, value);
  }

  endTransaction(producer, commits) {
    this.#end(this.check(producer), commits);
  }

  check({ transactionalId, epoch }) {
    const state = this.#producers.get(transactionalId);
    if (state.epoch !== epoch) throw new Refusal("INVALID_PRODUCER_EPOCH");
    return state;
  }

  #fence(state) {
    this.#end(state, false);
    state.epoch++;
  }

  #end({ id: producerId, partitions, offsets }, commits) {
    for (const partition of partitions) {
      const last = partition.append({ count: 1, producerId, commits });
      if (!commits) partition.aborted.push({ producerId, first: partition.open.get(producerId), last });
      partition.open.delete(producerId);
    }
    if (commits) for (const [key, value] of offsets) this.groupOffsets.set(key, value);
    partitions.clear();
    offsets.clear();
  }
}
