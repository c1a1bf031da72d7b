import { join } from "node:path";
import { expect, test } from "vitest";
import { protobuf } from "../../src/formats/protobuf/index.js";
import { Decimal } from "../../src/model/decimal.js";
import { tempFolder } from "../support/temp-folder.js";

const FILES = {
  "shop/common/money.proto": 'syntax = "proto3"; package shop; message Money { sint64 cents = 1; }',
  "shop/orders/order.proto": `\ufeffsyntax = "proto3";
    package shop;
    import "shop/common/money.proto";
    import "google/protobuf/timestamp.proto";
    import "google/protobuf/wrappers.proto";
    import "google/protobuf/descriptor.proto";
    message Numbers { int64 a = 1; uint64 b = 2; sint64 c = 3; fixed64 d = 4; sfixed64 e = 5; }
    message Order {
      enum State { NEW = 0; PAID = 1; }
      message Line { string sku = 1; }
      string order_id = 1;
      State state = 2;
      Money total = 3;
      google.protobuf.Timestamp placed_at = 4;
      google.protobuf.Int64Value points = 5;
      optional uint32 age = 6;
      repeated Line lines = 7;
      map<int64, string> notes = 8;
      map<string, bool> flags = 9;
      oneof payer { string card = 10; bytes token = 11; }
      Order replaces = 12;
      double weight = 13;
    }`,
};
const codec = (type, options) => protobuf(join(tempFolder(FILES), "shop/orders/order.proto"), type, options);
const hex = (text) => Buffer.from(text.replaceAll(" ", ""), "hex");
const EMPTY = { order_id: "", state: "NEW", lines: [], notes: {}, flags: {}, weight: 0 };

test("64-bit integers lose nothing, and are numbers wherever those are exact", () => {
  const { encode, decode } = codec("Numbers");
  const extremes = { a: -(2n ** 63n), b: 2n ** 64n - 1n, c: 2n ** 63n - 1n, d: 2n ** 53n + 1n, e: -(2n ** 53n) };
  const bytes = hex(
    "08 80808080808080808001 10 ffffffffffffffffff01 18 feffffffffffffffff01 21 0100000000002000 29 000000000000e0ff",
  );
  expect(Buffer.from(encode(extremes))).toEqual(bytes);
  expect(decode(bytes)).toEqual(extremes);
  const safe = { a: -1, b: 2 ** 53 - 1, c: -(2 ** 53 - 1), d: 2 ** 32, e: -(2 ** 31) - 1 };
  expect(decode(Buffer.from(encode(safe)))).toEqual(safe);
  expect(decode(Buffer.from(encode({ a: Decimal.parse("12.00"), b: 5n })))).toEqual({ a: 12, b: 5, c: 0, d: 0, e: 0 });
});

test("values are plain data, with defaults where the format cannot tell them from nothing", () => {
  const { encode, decode } = codec("shop.Order");
  expect(decode(Buffer.alloc(0))).toStrictEqual(EMPTY);
  const order = {
    order_id: "é",
    state: "PAID",
    total: { cents: -5 },
    placed_at: new Date(-1500),
    points: 0,
    age: 0,
    lines: [{ sku: "a" }, { sku: "" }],
    notes: { "-9007199254740993": "x", 12345678: "y" },
    flags: JSON.parse('{"__proto__":true,"b":false}'),
    token: new Uint8Array([0, 255]),
    replaces: { ...EMPTY, state: 7, card: "" },
    weight: 0.1,
  };
  expect(decode(Buffer.from(encode(order)))).toStrictEqual(order);
  expect(decode(hex("a006 01"))).toEqual(EMPTY);
});

test.each([
  [{ orderId: "a" }, /"orderId" is not one of Order's: "order_id"/],
  [{ total: { cents: 1.5 } }, /"total.cents" is 1.5, not an exact sint64/],
  [{ total: { cents: 2 ** 53 } }, /not an exact sint64/],
  [{ total: { cents: 2n ** 63n } }, /not an exact sint64/],
  [{ age: -1 }, /"age" is -1, not an exact uint32/],
  [{ state: "LOST" }, /not one of "NEW", "PAID"/],
  [{ lines: [{ sku: 1 }] }, /"lines.sku" is 1, not text/],
  [{ notes: { x: "" } }, /"notes" is 'x', not an exact int64/],
  [{ card: "a", token: new Uint8Array() }, /only one of "card", "token"/],
  [{ placed_at: "today" }, /not a Date/],
  [null, /not an object/],
])("what does not fit is not written: %#", (value, message) => {
  expect(() => codec("Order").encode(value)).toThrow(message);
});

test.each(["0a 05 61", "0a 01 ff", "7b 22 61 22 3a 31 7d", "00 00", "00 00000001 04 02"])("%s is not read", (bytes) => {
  expect(() => codec("Order").decode(hex(bytes))).toThrow(/^it is not a shop.Order: /);
});

test.each([
  ["Numbers", { a: 1 }, "00 0000012c 00 0801"],
  ["Order", { order_id: "a" }, "00 0000012c 02 02 0a0161"],
  ["Order.Line", { sku: "a" }, "00 0000012c 04 02 00 0a0161"],
])("Confluent's framing of %s", (type, value, bytes) => {
  expect(Buffer.from(codec(type, { schemaId: 300 }).encode(value))).toEqual(hex(bytes));
  expect(codec(type).decode(hex(bytes))).toMatchObject(value);
});

test.each([
  'syntax = "proto2"; message A { required int32 a = 1; optional int64 b = 2 [default = 7]; }',
  'edition = "2023"; message A { int32 a = 1 [features.field_presence = LEGACY_REQUIRED]; int64 b = 2; }',
])("%s", (text) => {
  const { encode, decode } = protobuf(join(tempFolder({ "a.proto": text }), "a.proto"), "A");
  expect(decode(hex("08 00"))).toStrictEqual({ a: 0 });
  expect(() => decode(hex("10 01"))).toThrow(/missing required 'a'/);
  expect(() => encode({ b: 1 })).toThrow(/"a" is required/);
});

test("a mistake in the files is named", () => {
  const folder = tempFolder({
    "a.proto": 'import "b.proto"; message A { optional B b = 1; }',
    "x/b.proto": "message B {\n oops }",
  });
  const path = join(folder, "a.proto");
  expect(() => protobuf(path, "A")).toThrow(/a.proto imports "b.proto", which is not found/);
  expect(() => protobuf(path, "A", { include: [join(folder, "x")] })).toThrow(/cannot read .*b.proto: .*line 2/);
  expect(() => protobuf(join(folder, "none.proto"), "A")).toThrow(/cannot read .*none.proto/);
  expect(() => codec("Order", { schemaID: 1 })).toThrow(/no option "schemaID"/);
  expect(() => codec("Invoice")).toThrow(/no message named "Invoice"; it has "shop.Numbers", "shop.Order"/);
});
