import type { Copy, Original } from "../../cluster/commits/copy.js";
import { LocalParent } from "../../reshard/local-parent.js";
import type { CellChanges, ParentShard } from "../../reshard/site.js";
import { HEAD_KEY, LOG_POSITION_KEY } from "../../state/row-keys.js";
import type { Row, RowChange } from "../../state/store.js";

export interface ParentControl {
  /** Whether the workers that are to run the children have nearly all that those hold. It may wait a little. */
  heirsAreLevel(): Promise<boolean>;
  /** Resolves once the parent's owner has let go of it. */
  halt(): Promise<void>;
}

/** A parent that may run on any host. It is read from a copy of its own: first as that stands, then along its log. */
export class LoggedParent implements ParentShard {
  readonly #copy: Copy;
  readonly #original: Original;
  readonly #control: ParentControl;
  /** Undefined once the scan is over. */
  #scan: LocalParent | undefined;
  #last: RowChange[] | undefined;

  constructor(copy: Copy, original: Original, control: ParentControl) {
    this.#copy = copy;
    this.#original = original;
    this.#control = control;
    this.#scan = new LocalParent(copy.store);
  }

  async read(): Promise<CellChanges> {
    if (this.#last) return { changes: this.#last.splice(0), isScanned: true };
    if (this.#scan) {
      const { changes, isScanned } = await this.#scan.read();
      if (isScanned) this.#scan = undefined;
      return { changes, isScanned: false };
    }
    const heirsAreLevel = await this.#control.heirsAreLevel();
    const { changes, isScanned } = await this.#follow();
    return { changes, isScanned: isScanned && heirsAreLevel };
  }

  async halt(): Promise<void> {
    await this.#control.halt();
    let last: RowChange[] = [];
    for (let isLevel = false; !isLevel; ) {
      const { changes, isScanned } = await this.#follow();
      [last, isLevel] = [last.concat(changes), isScanned];
    }
    this.#last = last;
  }

  async get(keys: readonly Uint8Array[]): Promise<(Uint8Array | undefined)[]> {
    return keys.map((key) => this.#copy.store.get(key));
  }

  async rows(from: Uint8Array, to: Uint8Array): Promise<Row[]> {
    return this.#copy.store.rows(from, Buffer.compare(to, LOG_POSITION_KEY) < 0 ? to : LOG_POSITION_KEY);
  }

  close(): Promise<void> {
    return this.#copy.store.close();
  }

  async #follow(): Promise<CellChanges> {
    const { shard, position } = this.#copy;
    const page = await this.#original.persist(() => this.#original.log.read(shard, position.sequence));
    if (page?.last === position.sequence) return { changes: [], isScanned: true };
    if (!page?.entries.length) throw new Error("the move was given up, since it did not keep up with its parent");
    const changes = (await this.#copy.replay(page.entries)).filter(({ key }) => key[0]! < HEAD_KEY[0]!);
    return { changes, isScanned: this.#copy.position.sequence === page.last };
  }
}
