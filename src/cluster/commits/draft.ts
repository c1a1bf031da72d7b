import type { RowChange } from "../../state/store.js";
import { LOG_START } from "./commit-log.js";
import type { Original } from "./copy.js";
import { encodeEntry, positionAfter } from "./entry.js";

/** Fills a shard that nobody runs yet. It keeps no copy: whoever is to run the shard follows its log. */
export class Draft {
  readonly shard: string;
  position = LOG_START;
  readonly #original: Pick<Original, "log" | "persist">;

  constructor(shard: string, original: Pick<Original, "log" | "persist">) {
    this.shard = shard;
    this.#original = original;
  }

  async commit(changes: readonly RowChange[]): Promise<void> {
    const { log, persist } = this.#original;
    const entry = encodeEntry(changes, this.position.checksum);
    const position = positionAfter(this.position, entry);
    if (!(await persist(() => log.append({ shard: this.shard, epoch: 0 }, position.sequence, entry)))) {
      throw new Error("its new shards were given up, since this worker had been silent for too long");
    }
    this.position = position;
  }
}
