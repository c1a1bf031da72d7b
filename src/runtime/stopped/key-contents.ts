import { expiryTargetOf, isExpiryTag } from "../../engine/expiry.js";
import { collectionOfTree, collectionsIn } from "../../engine/monitor/key-collections.js";
import { RemoteStates } from "../../engine/remote-states.js";
import { parseJson } from "../../formats/input/json/parse-json.js";
import type { TimeDomain, Timer } from "../../model/record.js";
import type { RemoteService } from "../../model/remote.js";
import type { StateCache } from "../../state/cache.js";
import { KeyScope } from "../../state/key-scope.js";
import type { TreeKey } from "../../state/tree.js";
import { Timers } from "../../timers/timers.js";
import type { StoredStage } from "../folder/manifest.js";
import type { StoppedShard } from "./stopped-shard.js";

/** When a key's value, an entry of a map or an item of a list is to be deleted. */
export interface StoredExpiry {
  readonly map?: string;
  readonly list?: string;
  /** The entry's key. */
  readonly entry?: TreeKey;
  readonly time: number;
  readonly domain: TimeDomain;
}

export interface Collection<Item> {
  readonly name: string;
  readonly size: number;
  readonly items: Iterable<Item>;
}

/** Reading an object counts as changing it, and a changed cell could not leave the cache. */
class ReadOnlyScope extends KeyScope {
  override touch(): void {}
}

/** All that one stage stores for one key at a time. Collections are read as they are iterated, in bounded memory. */
export class KeyContents {
  readonly #cache: StateCache;
  readonly #scope: KeyScope;
  readonly #timers: Timers;
  readonly #remoteStates: RemoteStates | undefined;

  constructor({ cache }: StoppedShard, { name, handlers }: StoredStage) {
    this.#cache = cache;
    this.#scope = new ReadOnlyScope(cache, name);
    this.#timers = new Timers(cache, name, this.#scope);
    this.#remoteStates = handlers === "remote" ? new RemoteStates(cache, name) : undefined;
  }

  moveTo(key: string): this {
    this.#cache.evict();
    this.#scope.enter(key);
    return this;
  }

  get key(): string {
    return this.#scope.key;
  }

  get exists(): boolean {
    return this.value !== undefined || this.#scope.treeNames().length > 0;
  }

  get value(): unknown {
    if (!this.#remoteStates) return this.#scope.getValue();
    return this.#remoteStates.view(this.key, { fromJson: parseJson } as RemoteService);
  }

  maps(): Collection<[TreeKey, unknown]>[] {
    return this.#collections("map", (entry) => entry);
  }

  lists(): Collection<unknown>[] {
    return this.#collections("list", ([, item]) => item);
  }

  *timers(): Iterable<Timer> {
    for (const timer of this.#evicting(this.#timers.list(), (same) => same)) if (!isExpiryTag(timer.tag)) yield timer;
  }

  *expiries(): Iterable<StoredExpiry> {
    for (const { tag, time, domain } of this.#evicting(this.#timers.list(), (same) => same)) {
      if (!isExpiryTag(tag)) return; // They sort first.
      const [tree, entry] = expiryTargetOf(tag);
      const collection = collectionOfTree(tree ?? "");
      if (!collection) yield { time, domain };
      else if (collection.kind === "map") yield { map: collection.name, entry, time, domain };
      else yield { list: collection.name, time, domain };
    }
  }

  #collections<Item>(wanted: "map" | "list", itemOf: (entry: [TreeKey, unknown]) => Item): Collection<Item>[] {
    return collectionsIn(this.#scope)
      .filter(({ kind }) => kind === wanted)
      .map(({ name, entries }) => ({ name, size: entries.size, items: this.#evicting(entries, itemOf) }));
  }

  *#evicting<Stored, Item>(all: Iterable<Stored>, itemOf: (stored: Stored) => Item): Iterable<Item> {
    for (const stored of all) {
      yield itemOf(stored);
      this.#cache.evict();
    }
  }
}
