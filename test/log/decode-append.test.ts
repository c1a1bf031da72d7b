import fc from "fast-check";
import { expect, test } from "vitest";
import { millrace } from "../../src/generated/log.js";
import { RecordWriter, withDue } from "../../src/log/record-format.js";
import { decodeAppend, decodeAppendPlainly, scanAppend } from "../../src/rpc/log/decode-append.js";

const { AppendRequest, LogBatch } = millrace.v1;
const PROPERTY = { seed: 5, numRuns: 150, endOnFailure: true };

const time = fc.oneof(fc.integer({ min: -8.64e15, max: 8.64e15 }), fc.integer({ min: -200, max: 200 }));
const record = fc.record(
  {
    key: fc.string({ unit: "binary" }),
    data: fc.uint8Array({ maxLength: 200, size: "max" }),
    timestampMs: time,
    dueMs: time,
    origin: fc.uint8Array(),
  },
  { requiredKeys: [] },
);
const request = fc
  .array(record, { maxLength: 4 })
  .map((records) => ({ log: "l", records, producer: "p", sequence: 3 }));

const encode = (message) => Buffer.from(AppendRequest.encode(message).finish());
const plain = ({ key, data, timestampMs, dueMs, origin }) => {
  const hex = (bytes) => Buffer.from(bytes ?? []).toString("hex");
  return [key ?? "", hex(data), hex(origin), Number(timestampMs ?? Number.NaN), Number(dueMs ?? Number.NaN)];
};
function meaningOf({ records: { bytes, bounds, ...columns }, ...fields }) {
  return { ...fields, ...columns, read: LogBatch.decode(bytes.subarray(bounds[0], bounds.at(-1))).records.map(plain) };
}

test("the fast path takes what the library and the client write, and agrees with the plain one", () => {
  const property = fc.property(request, (message) => {
    const writer = new RecordWriter();
    for (const { key = "", data = "", timestampMs, dueMs, origin } of message.records) {
      writer.add(0, key, data, timestampMs, dueMs, origin);
    }
    const expected = meaningOf(decodeAppendPlainly(encode(message)));
    expect(expected.read).toEqual(message.records.map(plain));
    expect(meaningOf(scanAppend(Buffer.concat([writer.take(), encode({ ...message, records: [] })])))).toEqual(
      expected,
    );
    expect(meaningOf(scanAppend(encode(message)))).toEqual(expected);
  });
  fc.assert(property, PROPERTY);
});

test("a garbled request is refused, or read as the library reads it", () => {
  const outcomeOf = (decode) => {
    try {
      return meaningOf(decode());
    } catch {
      return "refused";
    }
  };
  const property = fc.property(request, fc.nat(), fc.nat(255), fc.nat(3), (message, at, byte, cut) => {
    const whole = encode(message);
    const bytes = whole.subarray(0, whole.length - cut);
    bytes[at % bytes.length] = byte;
    const outcome = outcomeOf(() => decodeAppend(bytes));
    if (outcome === "refused")
      expect(() => decodeAppend(bytes)).toThrow(expect.objectContaining({ name: "LogRefusal" }));
    else expect(outcome).toEqual(outcomeOf(() => decodeAppendPlainly(bytes)));
  });
  fc.assert(property, { ...PROPERTY, numRuns: 600 });
});

test("raising a record's due time changes nothing else", () => {
  const property = fc.property(record, time, (original, dueMs) => {
    const [changed] = LogBatch.decode(withDue(encode({ records: [original] }), dueMs)).records;
    expect(plain(changed)).toEqual(plain({ ...original, dueMs }));
  });
  fc.assert(property, PROPERTY);
});
