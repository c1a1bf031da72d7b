import { expect, test } from "vitest";
import { keyText } from "../../src/cli/inspect-text.js";
import { MAX_TIME } from "../../src/model/record.js";

test("inspect shows the timer of a running total as the end of the input", () => {
  const none = () => [];
  const timers = () => [{ tag: "end", time: MAX_TIME, domain: "event" }];
  const lines = [...keyText({ key: "ada", maps: none, lists: none, expiries: none, timers })];
  expect(lines).toEqual(['key "ada"\n', '  timer "end" at the end of the input\n']);
});
