import { KeyMap } from "../../state/collections.js";
import type { KeyScope } from "../../state/key-scope.js";
import type { TreeKey } from "../../state/tree.js";

/** By the first letter of a tree's name, which `HandlerContext` puts before the user's. */
const KINDS: Readonly<Record<string, "map" | "list">> = { m: "map", l: "list" };
const NEVER_EXPIRES = { anyScheduled: false, schedule(): void {} };

export interface StoredCollection {
  readonly kind: "map" | "list";
  readonly name: string;
  readonly entries: KeyMap<TreeKey, unknown>;
}

/** Undefined for a tree that is not a user's. */
export function collectionOfTree(tree: string): Omit<StoredCollection, "entries"> | undefined {
  const kind = KINDS[tree[0]!];
  return kind && { kind, name: tree.slice(1) };
}

/** The maps and lists of the key that `scope` has entered, in order, to be read only. */
export function collectionsIn(scope: KeyScope): StoredCollection[] {
  return scope
    .treeNames()
    .sort()
    .flatMap((tree) => {
      const collection = collectionOfTree(tree);
      return collection ? { ...collection, entries: new KeyMap<TreeKey, unknown>(scope, NEVER_EXPIRES, tree) } : [];
    });
}
