import { expect } from "vitest";

export const ADVICE =
  "The public API has changed. If it has only grown, as docs/compatibility.md allows, run `npm run api:update`. " +
  "If an internal member has leaked, mark it `@internal`";

export const expectSnapshot = (text, name) => expect(text, ADVICE).toMatchFileSnapshot(`./snapshot/${name}`);
export const section = (title, lines) => `${title}\n${lines.map((line) => `  ${line}\n`).join("")}`;
export const sorted = (names) => [...new Set(names)].sort();
