import { inspect } from "node:util";
import fc from "fast-check";
import { expect, test } from "vitest";
import { RowSplitter } from "../../../src/formats/input/csv/row-splitter.js";
import { Decoder, FILE_START } from "../../../src/formats/input/decoder.js";
import { fieldProjection } from "../../../src/formats/input/field-projection.js";
import { FieldScanner } from "../../../src/formats/input/json/field-scanner.js";
import { StringTable } from "../../../src/formats/input/json/string-table.js";
import { objectProjection } from "../../../src/formats/input/object-projection.js";
import { timeZone } from "../../../src/model/time-zone.js";

const time = { format: undefined, zone: timeZone("UTC", "zone") };
const decoderOf = (projection, format, records, recycles) =>
  new Decoder({ projection, time, format, records, recycles });

/** Decodes `text` as if it had arrived in pieces that end at `cuts`. */
function decode(decoder, text, cuts = [], look = undefined) {
  const bytes = Buffer.from(text);
  const all = { values: [], timestamps: [], rejects: [], lines: [] };
  let [offset, progress] = [0, FILE_START];
  for (const cut of [...cuts.map((each) => each % (bytes.length + 1)).sort((a, b) => a - b), undefined]) {
    const decoded = decoder.decode("f", bytes.subarray(offset, cut), cut === undefined ? "end" : "pause", progress);
    if (!decoded) continue;
    const { slice } = decoded;
    for (const part of ["timestamps", "rejects"]) all[part].push(...slice[part]);
    for (let index = 0; index < slice.count; index++) {
      const { start, end, line } = slice.placeOf(index);
      all.values.push(slice.valueAt(index));
      all.lines.push([line, slice.textOf(start, end).trim()]);
    }
    look?.(slice);
    [offset, progress] = [offset + decoded.consumedBytes, decoded.progress];
  }
  return all;
}

const digits = (most) => fc.stringMatching(new RegExp(`^[0-9]{1,${most}}$`));
const number = fc.oneof(
  fc.constantFrom(
    "0",
    "-0",
    "-0.0",
    "1767225600",
    "1767225600123",
    "1767225600.5",
    "1767225600123456789",
    "1E+2",
    "1e999",
  ),
  fc
    .tuple(fc.constantFrom("", "-"), fc.nat().map(String), digits(18))
    .map(([sign, whole, part]) => `${sign}${whole}.${part}`),
  digits(18),
);
const string = fc.oneof(
  fc.constantFrom(
    '""',
    '"2026-01-01T00:00:00Z"',
    '"1.50"',
    '"東京"',
    '"\\u00e9\\n\\/"',
    '"\\ud800"',
    '"\\x"',
    '"\\u12"',
  ),
  fc.string().map((text) => JSON.stringify(text)),
);
const key = fc.constantFrom('"k"', '"n"', '"a"', '"b"', '"a.b"', '"x"', '"0"', '"\\u006b"', '"__proto__"');
const { object } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 3 },
    number,
    number,
    string,
    fc.constantFrom("true", "false", "null"),
    tie("object"),
    tie("array"),
  ),
  array: fc.array(tie("value"), { maxLength: 2 }).map((items) => `[${items.join(", ")}]`),
  object: fc
    .array(fc.tuple(key, fc.constantFrom(":", " : "), tie("value")), { maxLength: 4 })
    .map((members) => `{${members.map((member) => member.join("")).join(",")}}`),
}));
const damaged = fc
  .tuple(object, fc.nat(60), fc.constantFrom("", ...'{}[]",:.-e0 \t\r\\'))
  .map(([text, at, char]) => text.slice(0, at) + char + text.slice(at + 1));

/** Lines that differ from one record in a value or a byte, as those do that the scanner takes by their shape. */
const alike = fc
  .tuple(
    object,
    fc.array(fc.tuple(fc.nat(), fc.oneof(number, string, fc.constantFrom("null", "tru", "[]", "")), fc.boolean()), {
      minLength: 20,
      maxLength: 30,
    }),
  )
  .map(([text, changes]) => {
    const values = [...text.matchAll(/(?<=[:[] ?)(?:"[^"]*"|[\w.+-]+)/g)];
    return changes.map(([pick, value, anywhere]) => {
      const { index, 0: old } = (!anywhere && values[pick % values.length]) || {
        index: pick % (2 * text.length),
        0: " ",
      };
      return index < text.length ? text.slice(0, index) + value + text.slice(index + old.length) : text;
    });
  });
const mixed = fc.array(fc.oneof(object, object, damaged), { minLength: 5 });

test.each([
  ["ndjson", undefined],
  ["ndjson", "x"],
  ["json", undefined],
])("the scanner gives the values and errors of the plain path (%s, time %s)", (format, timePath) => {
  const fields = [
    { path: "k", as: "text" },
    { path: "n", as: "number" },
    { path: "n", as: "text" },
    { path: "a.b", as: "text" },
    { path: "b.0", as: "number" },
  ];
  const scanner = new FieldScanner(fields.map(({ path }) => path));
  let scanned = 0;
  for (const required of [false, true]) {
    const fast = fieldProjection([{ ...fields[0], required }, ...fields.slice(1)], timePath, undefined);
    const plain = { ...fast, reader: (context) => Object.assign(fast.reader(context), { scanner: undefined }) };
    const property = fc.property(fc.oneof(mixed, alike), (lines) => {
      scanned += lines.filter((line) => scanner.scan(Buffer.from(line), 0) > 0).length;
      const text = format === "json" ? `[${lines.join(",\n")}]` : `${lines.join("\n")}\n`;
      expect(decode(decoderOf(fast, format), text)).toEqual(decode(decoderOf(plain, format), text));
    });
    fc.assert(property, { seed: 1, numRuns: 250 });
  }
  expect(scanned).toBeGreaterThan(1000);
});

test.each([
  ["ndjson", undefined],
  ["ndjson", "x"],
  ["json", undefined],
])("compiled shapes give the values and errors of the plain path (%s, time %s)", (format, timePath) => {
  let taken = 0;
  const property = fc.property(alike, fc.oneof(mixed, alike), (lines, others) => {
    const fast = objectProjection(timePath);
    const counting = (context) => {
      const reader = fast.reader(context);
      const take = () => {
        taken++;
        return reader.take();
      };
      return Object.assign(reader, { scanner: { scan: (bytes, at) => reader.scan(bytes, at), take } });
    };
    const plain = (context) => Object.assign(objectProjection(timePath).reader(context), { scanner: undefined });
    const all = [...lines, ...others, ...lines, ...others, ...lines];
    const text = format === "json" ? `[${all.join(",\n")}]` : `${all.join("\n")}\n`;
    const [got, expected] = [counting, plain].map((reader) => decode(decoderOf({ ...fast, reader }, format), text));
    // Unlike equality, this shows the order of the fields.
    expect(inspect(got, { depth: null, maxArrayLength: null })).toBe(
      inspect(expected, { depth: null, maxArrayLength: null }),
    );
  });
  // A document ends at its first damaged record, so it takes more of them.
  fc.assert(property, { seed: 1, numRuns: format === "json" ? 600 : 250, endOnFailure: true });
  expect(taken).toBeGreaterThan(1000);
});

/** Records with the fields in use, of one kind each for a while, among which some are damaged or unusual. */
const steady = fc
  .record({
    x: fc.constantFrom("1767225600123", "1767225600.25", '"2026-01-01T00:00:00Z"', '"13/01/2026 10:00"'),
    k: fc.constantFrom('"a"', '"twelve bytes"', '"more than twelve bytes"', '"é"', '""', "17", "-1.50"),
    n: fc.constantFrom("5", "0", "19.99", "-3", "4294967296"),
    a: fc.constantFrom('{"b":"c"}', '{"b":2,"0":[true, null]}', '"unused"', "1e5"),
  })
  .chain((usual) => {
    const odd = fc.oneof(number, string, fc.constantFrom("null", "tru", "007", '"01/02/2026 10:00"', '"a\tb"'));
    const line = fc.record({
      field: fc.constantFrom("x", "k", "k", "n", "a", ..."-----"),
      odd,
      end: fc.constantFrom("", "", "", "\r", " "),
    });
    const spell = ({ field, odd, end }) =>
      `{${Object.entries(usual).map(([name, value]) => `"${name}":${name === field ? odd : value}`)}}${end}`;
    return fc.array(line.map(spell), { minLength: 40, maxLength: 60 });
  });

test.each([undefined, "x", "n"])("packed lines give the values and errors of the plain path (time %s)", (timePath) => {
  const fields = [
    { path: "k", as: "text", isKey: true },
    { path: "n", as: "number" },
    { path: "n", as: "text" },
    { path: "a.b", as: "text" },
    { path: "absent", as: "number" },
  ];
  let packedCount = 0;
  const property = fc.property(
    steady,
    fc.oneof(steady, alike, mixed),
    fc.array(fc.nat(), { maxLength: 3 }),
    (lines, others, cuts) => {
      const text = `${[...lines, ...others, ...lines, ...others].join("\n")}\n`;
      const projection = fieldProjection(fields, timePath, undefined);
      const reader = (context) => Object.assign(projection.reader(context), { scanner: undefined });
      const keyOfCode = new Map();
      const look = ({ packed }) => {
        for (let index = 0; index < packed.count; index++) {
          const [code, [key, ...rest]] = [packed.keyCodes[index], packed.valueAt(index)];
          expect(packed.peek(index).slice(1)).toEqual(rest);
          if (code < 0) continue;
          packedCount++;
          expect(keyOfCode.get(code) ?? key).toBe(key);
          keyOfCode.set(code, key);
        }
      };
      const got = decode(decoderOf(projection, "ndjson", undefined, true), text, cuts, look);
      expect(got).toEqual(decode(decoderOf({ ...projection, reader }, "ndjson"), text, cuts));
    },
  );
  fc.assert(property, { seed: 1, numRuns: 120, endOnFailure: true });
  expect(packedCount).toBeGreaterThan(timePath === "n" ? 100 : 2000);
});

test("packed keys stay right while their table fills up and starts over", () => {
  const keys = Array.from({ length: 9000 }, (_, index) => `${"k".repeat(index % 3 === 0 ? 14 : 1)}${index % 2500}`);
  const decoder = decoderOf(fieldProjection([{ path: "k", as: "text", isKey: true }]), "ndjson", undefined, true);
  const text = keys.map((key) => `{"k":"${key}"}\n`).join("");
  const codebooks = new Set();
  const cuts = Array.from({ length: 30 }, (_, index) => index * 5000);
  const { values } = decode(decoder, text, cuts, ({ packed }) => codebooks.add(packed.codebook));
  expect(values).toEqual(keys.map((key) => [key]));
  expect(codebooks.size).toBeGreaterThan(2);
});

test("a key stays data in a compiled shape, whatever it spells", () => {
  const keys = ['"};throw 1;({"', "`", "\u2028*/", "\\", "v0", "constructor", "__proto__", "é"];
  for (const key of keys) {
    const line = `{${JSON.stringify(key)}:{"n":1},"a:":"b"}`;
    const { values } = decode(decoderOf(objectProjection(undefined), "ndjson"), `${line}\n`.repeat(40));
    expect(values.map((value) => JSON.stringify(value))).toEqual(Array(40).fill(line));
  }
});

test("any JSON document is read as JSON.parse reads it, wherever it is cut", () => {
  const value = fc.jsonValue({ maxDepth: 3, stringUnit: "grapheme" });
  const property = fc.property(value, fc.array(value), fc.nat(2), fc.array(fc.nat()), (other, rows, indent, cuts) => {
    const text = JSON.stringify({ other, in: { other, rows }, last: other }, null, indent);
    fc.pre(!/\d{16}/.test(text.replace(/\.\d+/g, "")));
    const decoder = decoderOf(objectProjection(undefined), undefined, "in.rows");
    const whole = decode(decoder, text);
    expect([whole.values, whole.rejects]).toEqual([JSON.parse(text).in.rows, []]);
    expect(decode(decoder, text, cuts)).toEqual(whole);
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});

test("any table comes back as it was written, wherever it is cut", () => {
  const cell = fc.string({ unit: fc.constantFrom(...'ab ,;"\n\té東') });
  const rows = fc.array(fc.tuple(cell, cell, fc.constant("1")), { minLength: 1 });
  const dialect = fc.tuple(fc.constantFrom(",", ";", "\t"), fc.constantFrom("\n", "\r\n"));
  const property = fc.property(rows, dialect, fc.array(fc.nat()), (table, [delimiter, newline], cuts) => {
    const write = (text) =>
      text.includes(delimiter) || /["\n]|^\s|\s$/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
    const text = [["x", "y", "z"], ...table].map((row) => row.map(write).join(delimiter) + newline).join("");
    const decoder = decoderOf(objectProjection(undefined));
    const whole = decode(decoder, text);
    expect([whole.values.map(Object.values), whole.rejects]).toEqual([table, []]);
    expect(decode(decoder, text, cuts)).toEqual(whole);
  });
  fc.assert(property, { seed: 1, numRuns: 1500 });
});

test("the string table stays right when it overflows", () => {
  const table = new StringTable();
  const bytes = Buffer.alloc(64);
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  const textOf = (text) => table.textOf(bytes, view, 0, bytes.write(text));
  const texts = Array.from({ length: 200_000 }, (_, n) => `${"é".repeat(n % 7)}${n}`).flatMap((text) => [text, text]);
  const wrong = texts.filter((text) => textOf(text) !== text);
  expect(wrong).toEqual([]);
});

test("the CSV fast path agrees with the parser", () => {
  const splitter = new RowSplitter(",");
  let split = 0;
  const property = fc.property(
    fc.string({ unit: fc.constantFrom("a", " ", ",", '"', '"b"', '",,"', '" c"') }),
    (row) => {
      const cells = splitter.splitSimple(row);
      if (cells && row.includes('"')) split++;
      if (cells) expect(splitter.parse(row)).toEqual(cells);
    },
  );
  fc.assert(property, { seed: 1, numRuns: 5000 });
  expect(split).toBeGreaterThan(300);
});

test("any text gives records, bad records or a clear refusal", () => {
  const pieces = [
    ...'{}[]",;:\t\r\n\\ k1.',
    '"k"',
    '"t"',
    "k,t\n",
    "03/04/2026",
    "1,234",
    "\ufeff",
    "\0",
    "sep=",
    "null",
  ];
  const text = fc.string({ unit: fc.constantFrom(...pieces), maxLength: 30 });
  const format = fc.constantFrom(undefined, "ndjson", "json", "csv", "log");
  const projections = [objectProjection("t"), fieldProjection([{ path: "k", as: "number" }], undefined, undefined)];
  const options = fc.tuple(fc.constantFrom(...projections), format, fc.constantFrom(undefined, "k.t"));
  const property = fc.property(text, options, fc.array(fc.nat()), (input, chosen, cuts) => {
    try {
      for (const { line } of decode(decoderOf(...chosen), input, cuts).rejects) expect(line).toBeGreaterThan(0);
    } catch (error) {
      expect(error).toMatchObject({ code: "FIX_INPUT" });
    }
  });
  fc.assert(property, { seed: 1, numRuns: 5000 });
});
