import { expect, test } from "vitest";
import { JsonReader } from "../../src/connectors/log/json-reader.js";
import { RecordCursor } from "../../src/log/record-cursor.js";
import { RecordWriter } from "../../src/log/record-format.js";
import { parseExactJson } from "../../src/rpc/json-value.js";
import { Random } from "../simulation/random.js";

const NUMBERS = "0 -0 7 1.5 0.00000 1e3 1e-400 5e-324 1e999 9007199254740991 9007199254740993 0.1000000000000000001";
const SCALARS = [...NUMBERS.split(" "), '"a"', '"é\\n"', '"open', "null", "01", "[1]", "1} ", "1}x"];

const outcomeOf = (read) => {
  try {
    return read();
  } catch ({ reason }) {
    return reason;
  }
};

test("records of a known shape read as the plain parser reads them", () => {
  const random = new Random(1);
  const scalar = () => (random.chance(0.8) ? "12" : SCALARS[Math.floor(SCALARS.length * random.fraction())]);
  const texts = Array.from({ length: 2000 }, () => `{"a":${scalar()},"b":${scalar()}}`);
  const writer = new RecordWriter();
  for (const [index, text] of texts.entries()) writer.add(0, `é${index % 9}`, text, index, undefined);
  writer.add(0, "", Buffer.from('{"a":"\xff","b":1}', "latin1"), 0, undefined);

  const reader = new JsonReader();
  const record = new RecordCursor(writer.take(), 0);
  const read = [];
  while (record.next()) read.push([reader.key(record), outcomeOf(() => reader.value(record))]);
  const expected = texts.map((text, index) => [`é${index % 9}`, outcomeOf(() => parseExactJson(text))]);
  expect(read).toStrictEqual([...expected, ["", "it is not UTF-8"]]);
});
