import fc from "fast-check";
import { expect, test, vi } from "vitest";
import { JsonTexts } from "../../../src/formats/input/json-texts.js";
import { objectProjection } from "../../../src/formats/input/object-projection.js";

const newReader = () => objectProjection(undefined).reader({ columns: [] });
const USUAL = Array.from({ length: 20 }, (_, n) => `{"id":"ü${n}","n":${n}}`);

function outcome(read) {
  try {
    return { value: read() };
  } catch (fault) {
    return { reason: fault.reason };
  }
}

const scalar = fc.oneof(
  fc.json({ maxDepth: 1 }),
  fc.string({ unit: "binary" }).map((text) => `"${text}"`),
  fc.constantFrom('"\ud800"', '"a\nb"', "-0", "01", "9007199254740993", "1e400", ""),
);
const shaped = fc.tuple(scalar, scalar).map(([id, n]) => `{"id":${id},"n":${n}}`);
const text = fc.oneof(
  fc.constantFrom(...USUAL),
  shaped,
  fc.tuple(shaped, fc.nat(30)).map(([json, length]) => json.slice(0, length)),
  fc.tuple(shaped, fc.constantFrom(" ", "\n", "}", `\n${USUAL[0]}`)).map((parts) => parts.join("")),
);

test("gives the values and the errors of the plain path", () => {
  const property = fc.property(fc.array(text), (texts) => {
    const [reader, plain] = [newReader(), newReader()];
    for (const json of USUAL) reader.json(json);
    const all = new JsonTexts(texts);
    const expected = texts.map((json) => outcome(() => plain.json(json)));
    expect(texts.map(() => outcome(() => all.readNext(reader)))).toEqual(expected);
  });
  fc.assert(property, { seed: 1, numRuns: 1000, endOnFailure: true });
});

test.each([
  ["ASCII", USUAL.map((json) => json.replace("ü", "u"))],
  ["other", USUAL],
])("leaves no %s text of a known shape to the plain path", (_, texts) => {
  const reader = newReader();
  for (const json of texts) reader.json(json);
  const plainPath = vi.spyOn(reader, "json");
  const all = new JsonTexts(texts);
  expect(texts.map(() => all.readNext(reader))).toEqual(texts.map((json) => JSON.parse(json)));
  expect(plainPath).not.toHaveBeenCalled();
});
