import { inspect } from "node:util";
import type { KeyScope } from "../../state/key-scope.js";
import type { Timers } from "../../timers/timers.js";
import type { KeyCollection, KeyDetails } from "../../vitals/vitals.js";
import { isExpiryTag } from "../expiry.js";
import { show } from "../handler-error.js";
import { excerpt } from "./excerpt.js";
import { collectionsIn, type StoredCollection } from "./key-collections.js";

const MOST_TIMERS = 100;
/** Each entry that expires has a timer, and these come first. So this bounds how long a turn is held up. */
const MOST_TIMERS_READ = 20_000;
const MOST_COLLECTIONS = 20;
const MOST_ITEMS = 20;
const STATE_CHARACTERS = 8000;

export type KeyContents = Omit<KeyDetails, "stage" | "key" | "shard">;

/** `view` is what the stage shows of the key. Precondition: no handler is running. */
export function contentsOf(key: string, view: unknown, scope: KeyScope, timers: Timers): KeyContents {
  scope.enter(key);
  try {
    return {
      state: view === undefined ? undefined : excerpt(inspect(view, { depth: 6 }), STATE_CHARACTERS),
      collections: collectionsIn(scope).slice(0, MOST_COLLECTIONS).map(firstItems),
      ...firstTimers(timers),
    };
  } finally {
    scope.leave();
  }
}

function firstItems({ kind, name, entries }: StoredCollection): KeyCollection {
  const items: string[] = [];
  for (const [key, value] of entries) {
    if (items.push(kind === "map" ? `${show(key)} => ${show(value)}` : show(value)) === MOST_ITEMS) break;
  }
  return { name: excerpt(name), kind, size: entries.size, items };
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
