import fc from "fast-check";
import { expect, test } from "vitest";
import { objectProjection } from "../../../src/formats/input/object-projection.js";
import { Texts } from "../../../src/formats/input/texts.js";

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
    const all = Texts.of(texts);
    const expected = texts.map((json) => outcome(() => plain.json(json)));
    expect(texts.map((json, index) => outcome(() => all.scan(index, reader.scanner) ?? reader.json(json)))).toEqual(
      expected,
    );
  });
  fc.assert(property, { seed: 1, numRuns: 1000, endOnFailure: true });
});

test.each([
  ["ASCII", USUAL.map((json) => json.replace("ü", "u"))],
  ["other", USUAL],
])("leaves no %s text of a known shape to the plain path", (_, texts) => {
  const reader = newReader();
  for (const json of texts) reader.json(json);
  // Several times what the scanner turns into text at once.
  const many = Array.from({ length: 5000 }, (_, index) => texts[index % texts.length]);
  const all = Texts.of(many);
  expect(many.map((_, index) => all.scan(index, reader.scanner))).toEqual(many.map((json) => JSON.parse(json)));
});

test("keeps strings and bytes, and leaves empty a string that has no UTF-8 form", () => {
  const all = Texts.of(["é", Buffer.from("b\n"), "\ud800", "", "z"]);
  expect(Array.from(all, (_, index) => all.at(index))).toEqual(["é", "b\n", "", "", "z"]);
});
