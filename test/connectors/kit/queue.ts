import { EventEmitter, once } from "node:events";

/** A broker in memory, with a correct connector to it. Positions are offsets. */
export class Queue extends EventEmitter {
  partitions = new Map();
  isDown = false;
  /** Where each call of `read` began. */
  reads = [];
  served = 0;
  commits = [];

  constructor(...partitions) {
    super();
    this.setMaxListeners(0);
    for (const partition of partitions) this.create(partition);
  }

  create(partition) {
    const entry = typeof partition === "string" ? { name: partition } : partition;
    this.partitions.set(entry.name, { entry, messages: [], isClosed: false });
  }

  /** Each value as JSON. */
  add(partition, ...values) {
    this.append(partition, ...values.map((value) => ({ value: Buffer.from(JSON.stringify(value)) })));
  }

  append(partition, ...messages) {
    this.partitions.get(partition).messages.push(...messages);
    this.emit("change");
  }

  end(...partitions) {
    for (const partition of partitions) this.partitions.get(partition).isClosed = true;
    this.emit("change");
  }

  setDown(isDown) {
    this.isDown = isDown;
    this.emit("change");
  }

  connector({ chunkSize = 3, ...traits } = {}) {
    const reach = () => {
      if (this.isDown) throw new Error("connection refused");
    };
    const queue = this;
    return {
      name: "the queue",
      connect: ({ bounded }) => ({
        partitions() {
          reach();
          return [...queue.partitions.values()].map(({ entry }) => entry);
        },
        async *read(name, from = 0, signal) {
          const partition = queue.partitions.get(name);
          queue.reads.push([name, from]);
          for (let offset = from; ; ) {
            reach();
            const messages = partition.messages.slice(offset, offset + chunkSize);
            offset += messages.length;
            queue.served += messages.length;
            const caughtUp = offset === partition.messages.length;
            yield { messages, position: offset, caughtUp };
            if (offset < partition.messages.length) continue;
            if (bounded || partition.isClosed) return;
            if (!queue.isDown) await once(queue, "change", { signal });
          }
        },
        committed: (name, offset) => void queue.commits.push([name, offset]),
        hasMore: (name, offset = 0) => offset < queue.partitions.get(name).messages.length,
      }),
      ...traits,
    };
  }
}
