import { jsonText } from "../formats/output/json-text.js";
import type { Collection, KeyContents } from "../runtime/stopped/key-contents.js";

/** One key as one line of JSON, in pieces, since it may be larger than memory. */
export function* keyJson(contents: KeyContents): Iterable<string> {
  const { key, value } = contents;
  yield `{"key":${JSON.stringify(key)}${value === undefined ? "" : `,"value":${jsonText(value)}`}`;
  yield* collections("maps", contents.maps());
  yield* collections("lists", contents.lists());
  yield* member(',"timers":', contents.timers());
  yield* member(',"expiries":', contents.expiries());
  yield "}\n";
}

function* collections(kind: string, all: readonly Collection<unknown>[]): Iterable<string> {
  yield `,"${kind}":{`;
  for (const [index, { name, items }] of all.entries()) {
    yield* member(`${index > 0 ? "," : ""}${JSON.stringify(name)}:`, items);
  }
  yield "}";
}

function* member(label: string, items: Iterable<unknown>): Iterable<string> {
  yield `${label}[`;
  let separator = "";
  for (const item of items) {
    yield separator + jsonText(item);
    separator = ",";
  }
  yield "]";
}
