import { inspect } from "node:util";
import { KeyMap } from "../../state/collections.js";
import type { KeyScope } from "../../state/key-scope.js";
import type { TreeKey } from "../../state/tree.js";
import type { Timers } from "../../timers/timers.js";
import type { KeyCollection, KeyDetails } from "../../vitals/vitals.js";
import { isExpiryTag } from "../expiry.js";
import { show } from "../handler-error.js";
import { excerpt } from "./excerpt.js";

const MOST_TIMERS = 100;
/** Each entry that expires has a timer, and these come first. So this bounds how long a turn is held up. */
const MOST_TIMERS_READ = 20_000;
const MOST_COLLECTIONS = 20;
const MOST_ITEMS = 20;
const STATE_CHARACTERS = 8000;
/** By the first letter of a tree's name. */
const KINDS: Readonly<Record<string, KeyCollection["kind"]>> = { m: "map", l: "list" };
const NEVER_EXPIRES = { anyScheduled: false, schedule(): void {} };

export type KeyContents = Omit<KeyDetails, "stage" | "key" | "shard">;

/** `view` is what the stage shows of the key. Precondition: no handler is running. */
export function contentsOf(key: string, view: unknown, scope: KeyScope, timers: Timers): KeyContents {
  scope.enter(key);
  try {
    const trees = scope.treeNames().filter((name) => name[0]! in KINDS);
    const collections = trees.sort().slice(0, MOST_COLLECTIONS);
    return {
      state: view === undefined ? undefined : excerpt(inspect(view, { depth: 6 }), STATE_CHARACTERS),
      collections: collections.map((name) => collectionOf(scope, name)),
      ...firstTimers(timers),
    };
  } finally {
    scope.leave();
  }
}

function collectionOf(scope: KeyScope, tree: string): KeyCollection {
  const kind = KINDS[tree[0]!]!;
  const entries = new KeyMap<TreeKey, unknown>(scope, NEVER_EXPIRES, tree);
  const items: string[] = [];
  for (const [key, value] of entries) {
    if (items.push(kind === "map" ? `${show(key)} => ${show(value)}` : show(value)) === MOST_ITEMS) break;
  }
  return { name: excerpt(tree.slice(1)), kind, size: entries.size, items };
}

function firstTimers(all: Timers): Pick<KeyDetails, "timers" | "hasMoreTimers"> {
  const timers: KeyDetails["timers"][number][] = [];
  let read = 0;
  for (const { tag, time, domain } of all.list()) {
    if (timers.length === MOST_TIMERS || ++read > MOST_TIMERS_READ) return { timers, hasMoreTimers: true };
    if (!isExpiryTag(tag)) timers.push({ tag: excerpt(tag), time, domain });
  }
  return { timers, hasMoreTimers: false };
}
