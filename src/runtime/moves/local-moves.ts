import { rm } from "node:fs/promises";
import { type MoveHost, type PackedChanges, packChanges, unpackChanges } from "../../cluster/move-host.js";
import { MillraceError } from "../../model/errors.js";
import { LocalParent } from "../../reshard/local-parent.js";
import { createLevelStore } from "../../state/level/level-store.js";
import type { Row } from "../../state/store.js";
import type { HostedStores } from "../host/hosted-stores.js";
import type { ShardGroup } from "../host/shard-group.js";

interface Running {
  readonly group: ShardGroup;
  readonly pipe: string | undefined;
}

/** This process's part in a move, until the decision. */
export class LocalMoves implements MoveHost {
  readonly #stores: HostedStores;
  readonly #running: Running | undefined;
  readonly #children = new Set<string>();
  readonly #parents = new Map<string, LocalParent>();

  /** With no `running`, the job is stopped. */
  constructor(stores: HostedStores, running?: Running) {
    this.#stores = stores;
    this.#running = running;
  }

  async begin(): Promise<void> {
    const pipe = this.#running?.pipe;
    if (pipe !== undefined) {
      const problem = `the job reads ${pipe}, and a move would have to open that again`;
      throw new MillraceError("FIX_USAGE", `${problem}; read from a file, or start the job with another --workers`);
    }
    this.#stores.beginMove();
    this.#children.clear();
  }

  async create(child: string): Promise<void> {
    this.#requireBegun();
    // A move that was undone had children of the same names.
    await rm(this.#stores.pathOf(child), { recursive: true, force: true });
    await createLevelStore(this.#stores.pathOf(child));
    await this.#stores.open(child);
    this.#children.add(child);
  }

  async commit(child: string, changes: PackedChanges): Promise<void> {
    if (!this.#children.has(child)) throw restarted();
    await this.#stores.get(child).commit(unpackChanges(changes));
  }

  async follow(parent: string): Promise<void> {
    this.#requireBegun();
    const group = this.#running?.group;
    const running = group && { loop: group.loopOf(parent), halt: () => group.halt(parent) };
    this.#parents.set(parent, new LocalParent(await this.#stores.open(parent), running));
  }

  async read(parent: string): Promise<{ changes: PackedChanges; isScanned: boolean }> {
    const { changes, isScanned } = await this.#parent(parent).read();
    return { changes: packChanges(changes), isScanned };
  }

  async halt(parent: string): Promise<void> {
    await this.#parent(parent).halt();
  }

  async get(parent: string, keys: readonly Uint8Array[]): Promise<(Uint8Array | undefined)[]> {
    return this.#parent(parent).get(keys);
  }

  async rows(parent: string, from: Uint8Array, to: Uint8Array): Promise<Row[]> {
    return this.#parent(parent).rows(from, to);
  }

  async unfollow(parent: string): Promise<void> {
    await this.#parent(parent).close();
    this.#parents.delete(parent);
  }

  #parent(name: string): LocalParent {
    const parent = this.#parents.get(name);
    if (!parent) throw restarted();
    return parent;
  }

  #requireBegun(): void {
    if (!this.#stores.isMoving) throw restarted();
  }
}

function restarted(): Error {
  return new Error("a worker was restarted");
}
