import { Readable } from "node:stream";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { encodeFrames } from "../../src/backup/frames.js";
import { packPage, rowsOf } from "../../src/backup/page.js";
import { openBackup } from "../../src/backup/read-backup.js";
import { BundleWriter, readBundle } from "../../src/engine/bundle.js";
import { headRow, readHead } from "../../src/engine/head.js";
import { forEachPartial } from "../../src/engine/partials.js";
import { Stamp } from "../../src/engine/stamp.js";
import { millrace as logs } from "../../src/generated/log.js";
import { RecordCursor } from "../../src/log/record-cursor.js";
import { RecordWriter, scanRecords } from "../../src/log/record-format.js";
import { Decimal } from "../../src/model/decimal.js";
import { MillraceError } from "../../src/model/errors.js";
import { StateCache } from "../../src/state/cache.js";
import { decodeValue } from "../../src/state/codec/decoder.js";
import { Encoder, encodeValue } from "../../src/state/codec/encoder.js";
import { KeyMap } from "../../src/state/collections.js";
import { crc32 } from "../../src/state/crc32.js";
import { readSegment } from "../../src/state/journal.js";
import { KeyScope } from "../../src/state/key-scope.js";
import { sealRow, unsealRow } from "../../src/state/level/row.js";
import { MemoryStore } from "../../src/testing/memory-store.js";
import { progressFrom } from "../../src/watermark/progress.js";
import { byteEdits, fuzz, garble, REFUSED, unlessRefused } from "./fuzz.js";

// Garbled bytes cannot all be told from other values, so a checksum stands before each of these readers. The first
// test is of that. The others pass it by, as a faulty writer would, and ask for an end, and a clear error.

const clearly = (read) => unlessRefused(MillraceError.is, read);
const value = fc.oneof(
  fc.anything({
    withBigInt: true,
    withDate: true,
    withMap: true,
    withSet: true,
    withTypedArray: true,
    maxDepth: 2,
    maxKeys: 3,
  }),
  fc.constant([{ a: new Decimal(1999n, 2) }, { a: Object.create(null) }, new Float64Array(2)]),
);

test("a row that is garbled, or lies under a garbled key, fails its checksum", () => {
  const bytes = fc.uint8Array({ minLength: 1, maxLength: 300, size: "max" });
  const property = fc.property(bytes, bytes, byteEdits, (key, content, edits) => {
    const stored = sealRow(key, content);
    const [otherKey, otherRow] = [garble(key, edits), garble(stored, edits)];
    expect(unsealRow(otherKey, stored)?.equals(content)).toBe(otherKey.equals(key) || undefined);
    expect(unsealRow(key, otherRow)?.equals(content)).toBe(otherRow.equals(stored) || undefined);
  });
  fuzz(500, property);
});

describe("the codec of cells, pages and runs", () => {
  test("gives a value that it can store again, or a clear error", () => {
    const property = fc.property(value, byteEdits, (original, edits) => {
      const found = clearly(() => decodeValue(garble(encodeValue(original), edits)));
      if (found !== REFUSED) expect(decodeValue(encodeValue(found))).toEqual(found);
    });
    fuzz(3000, property);
  });

  test("refuses bytes after the value's end", () => {
    expect(clearly(() => decodeValue(Buffer.of(1, 2)))).toBe(REFUSED);
  });

  test("allocates no more than the bytes could fill, and refuses any depth", () => {
    const arrayOfAMillion = Buffer.of(0xc8, 0x40, 0x42, 0x0f, 0);
    const nested = Buffer.concat([...Array(5000).fill(arrayOfAMillion), Buffer.alloc(1e6)]);
    expect(clearly(() => decodeValue(nested))).toBe(REFUSED);
    expect(clearly(() => decodeValue(Buffer.alloc(1e6, 0xe1)))).toBe(REFUSED);
  });
});

test("a garbled journal segment gives cells with ids, or a clear error", () => {
  const property = fc.property(fc.array(value, { minLength: 1, maxLength: 3 }), byteEdits, (values, edits) => {
    const cache = new StateCache(new MemoryStore(), { first: 0, next: 0 }, 1 << 20);
    for (const [n, cell] of values.entries()) cache.table(`stage ${n % 2}/keys`).set(`key ${n}`, cell);
    const changes = [];
    cache.seal(1, changes);
    clearly(() => readSegment(garble(changes[0].value, edits), () => (id) => expect(id).toBeTypeOf("string")));
  });
  fuzz(1000, property);
});

test("a map that has lost any page is called damaged, and is never read as a smaller one", async () => {
  const cacheOn = (store) => new StateCache(store, { first: 0, next: 0 }, 1 << 20);
  const mapIn = (cache) => {
    const scope = new KeyScope(cache, "stage");
    scope.enter("key");
    return new KeyMap(scope, { anyScheduled: false }, "map");
  };
  const cache = cacheOn(new MemoryStore());
  const map = mapIn(cache);
  for (let n = 0; n < 200; n++) map.set(n, n);
  const rows = [];
  cache.fileAll(1, rows);
  const readWithout = async (lost) => {
    const store = new MemoryStore();
    await store.commit(rows.filter((row) => row !== lost));
    return [...mapIn(cacheOn(store))].length;
  };
  const pages = rows.filter(({ key }) => Buffer.from(key).includes("/pages"));
  expect([await readWithout(undefined), pages.length > 5]).toEqual([200, true]);
  for (const page of pages) await expect(readWithout(page)).rejects.toThrow(/damaged: a page of key "key"/);
});

describe("bundles", () => {
  const record = fc.record({
    key: fc.string(),
    value,
    stamp: fc.record(
      {
        timestamp: fc.nat(9),
        due: fc.integer({ min: 9, max: 10 }),
        partition: fc.constantFrom("a", "b"),
        position: fc.nat(),
        branch: fc.string(),
      },
      { noNullPrototype: true },
    ),
  });
  const contents = fc.tuple(
    fc.array(record, { maxLength: 4 }),
    fc.array(fc.tuple(fc.string(), value), { maxLength: 2 }),
  );

  function bundleOf([records, partials]) {
    const writer = new BundleWriter(true);
    for (const { key, value, stamp } of records) writer.add(key, value, Object.assign(new Stamp(), stamp));
    const byKey = new Encoder();
    for (const part of partials.flat()) byKey.write(part);
    if (partials.length > 0) writer.addPartials({ group: 1, due: 2, recordCount: 3, byKey: byKey.take() });
    return writer.finish(progressFrom());
  }

  function contentsOf(bytes) {
    const [records, partials] = [[], []];
    readBundle(bytes, {
      receive(key, value, { timestamp, due, partition, position, branch }) {
        records.push({ key, value, stamp: { timestamp, due, partition, position, branch } });
      },
      absorb: (group) => forEachPartial(group, (partial, key) => partials.push([key, partial])),
    });
    return [records, partials];
  }

  test("one comes back as it was written", () => {
    fuzz(
      200,
      fc.property(contents, (written) => void expect(contentsOf(bundleOf(written))).toEqual(written)),
    );
  });

  test("a garbled one gives records with whole stamps, or a clear error", () => {
    const property = fc.property(contents, byteEdits, (written, edits) => {
      const found = clearly(() => contentsOf(garble(bundleOf(written), edits)));
      for (const { key, stamp } of found === REFUSED ? [] : found[0]) {
        const types = [key, ...Object.values(stamp)].map((field) => typeof field);
        expect(types).toEqual(["string", "number", "number", "string", "number", "string"]);
      }
    });
    fuzz(1500, property);
  });
});

test("a log's block is read as protobuf reads it if it could have been appended, and otherwise at least to an end", () => {
  const time = fc.option(fc.integer({ min: -1e13, max: 1e13 }), { nil: undefined });
  const records = fc.array(fc.tuple(fc.string(), fc.string(), time, time), { minLength: 1, maxLength: 3 });
  const property = fc.property(records, byteEdits, (written, edits) => {
    const writer = new RecordWriter();
    for (const record of written) writer.add(0, ...record);
    const bytes = garble(writer.take(), edits);
    const found = [];
    for (const cursor = new RecordCursor(bytes, 7); cursor.next(); ) {
      found.push([cursor.key, bytes.toString("hex", cursor.dataStart, cursor.dataEnd), cursor.timestamp]);
      if (found.length > bytes.length) throw new Error("it goes round");
    }
    const scanned = unlessRefused(
      ({ name }) => name === "LogRefusal",
      () => scanRecords(bytes, 0),
    );
    if (scanned?.bounds?.at(-1) !== bytes.length) return;
    const expected = logs.v1.LogBatch.decode(bytes).records;
    expect(found).toEqual(
      expected.map(({ key, data, timestampMs }) => [
        key,
        Buffer.from(data ?? []).toString("hex"),
        Number(timestampMs ?? 7),
      ]),
    );
  });
  fuzz(2000, property);
});

test("a backup with a garbled frame under right checksums gives whole rows, or is called damaged", async () => {
  const head = headRow({ ...readHead(new MemoryStore()), commit: 1 });
  const manifest = JSON.stringify({ jobId: "j", pipeline: "p", shards: ["a"], stages: [{ place: ["a"] }] });
  const frames = [
    { header: { id: "b", takenMs: 1, folders: [{ manifest, shards: [{ name: "a", head: head.value }] }] } },
    { page: packPage("a", [head, { key: Buffer.from("key"), value: Buffer.from("value") }]) },
    { end: { rows: { a: 2 } } },
  ];
  const pieces = [];
  for await (const piece of encodeFrames(frames)) pieces.push(piece);
  const opening = pieces[0].subarray(0, 20);
  const messages = pieces.map((piece, n) => piece.subarray(n === 0 ? 28 : 8, -4));

  function* framed(contents) {
    const word = (number) => Buffer.from(Uint32Array.of(number).buffer);
    let crc = crc32(opening);
    yield opening;
    for (const part of contents.flatMap((content) => [word(content.length), content])) {
      crc = crc32(part, crc);
      yield* [part, word(crc)];
    }
  }
  async function rowCountOf(contents) {
    let count = 0;
    for await (const page of (await openBackup("b", Readable.from(framed(contents)))).pages) {
      const rows = rowsOf(page);
      expect(rows.flatMap(({ key, value }) => [key.length, value.length])).toEqual([...page.sizes]);
      count += rows.length;
    }
    return count;
  }

  expect(await rowCountOf(messages)).toBe(2);
  const property = fc.asyncProperty(fc.nat(2), byteEdits, async (n, edits) => {
    await rowCountOf(messages.with(n, garble(messages[n], edits))).catch((error) => {
      expect(error.message).toMatch(/^the backup b is damaged: /);
    });
  });
  await fuzz(1000, property);
});
