import { execFileSync } from "node:child_process";
import { once } from "node:events";
import * as fs from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, it, onTestFinished } from "vitest";
import { fileSink, lineSink } from "../../../src/connectors/file-sink/index.js";
import { canLimitFileSize, flipBit, withFileSizeLimit } from "../../state/level/stores.js";
import { tempFolder } from "../../support/temp-folder.js";

const NEW_JOB = { newJob: true, stored: undefined };
const ADDED_SINK = { newJob: false, stored: undefined };
const resumed = (written, committed = written) => ({ newJob: false, stored: structuredClone({ written, committed }) });
const read = (path) => fs.readFileSync(path, "utf8");
const newPath = (name = "out") => join(tempFolder(), name);
const refusal = (code, message) => ({ code, message: expect.stringMatching(message) });

async function open(path, context = NEW_JOB, options = {}) {
  const writer = await fileSink(path, options).open(context);
  onTestFinished(() => writer.close());
  return writer;
}

function seal(writer, ...values) {
  for (const value of values) writer.add(value);
  return { payload: writer.seal(), position: writer.position };
}

/** A job that wrote one batch, committed another, and stopped. */
async function interrupted(path = newPath()) {
  const writer = await open(path);
  const first = seal(writer, "one", "two");
  await writer.write([first]);
  const pending = seal(writer, "three");
  await writer.close();
  return { path, pending, context: resumed(first.position, pending.position) };
}

describe("a new job", () => {
  it("replaces an existing file, and makes missing folders", async () => {
    for (const path of [join(tempFolder({ out: "old and long\n" }), "out"), newPath("a/b/out")]) {
      const writer = await open(path);
      expect(writer.seal()).toBeUndefined();
      await writer.write([seal(writer, 1), seal(writer, { a: 2 })]);
      expect(read(path)).toBe('1\n{"a":2}\n');
    }
  });

  it("writes the header of an empty CSV, once, though killed before its first commit", async () => {
    const path = newPath("out.CSV");
    await (await open(path, NEW_JOB, { columns: ["a", "b"] })).close();
    expect(read(path)).toBe("a,b\n");
    fs.truncateSync(path, 2);
    await open(path, ADDED_SINK, { columns: ["a", "b"] });
    expect(read(path)).toBe("a,b\n");
  });

  it("keeps nothing of a value that cannot be written", async () => {
    const writer = await open(newPath("out.csv"));
    expect(() => writer.add({ a: 1, b: () => 1 })).toThrow(/out\.csv: a function/);
    expect(String(seal(writer, { c: 1 }).payload)).toBe("c\n1\n");
  });

  it("writes lines as they are", async () => {
    const writer = await lineSink(newPath("late.csv")).open(NEW_JOB);
    expect(String(seal(writer, '{"n": 1.10}').payload)).toBe('{"n": 1.10}\n');
    await writer.close();
  });

  it("refuses two sinks on one file, under any name", async () => {
    const path = newPath();
    const writer = await open(path);
    await writer.write([seal(writer, 1)]);
    fs.linkSync(path, `${path}-alias`);
    await expect(open(`${path}-alias`)).rejects.toMatchObject(refusal("FIX_USAGE", /two outputs/));
    expect(read(path)).toBe("1\n");
  });

  it("refuses a folder, and options that make no sense", async () => {
    await expect(open(tempFolder())).rejects.toMatchObject(refusal("FIX_OUTPUT", /directory/));
    for (const [path, options] of [
      [""],
      ["a", { format: "xml" }],
      ["a", { columns: ["a"] }],
      ["a.csv", { columns: [] }],
      ["a.csv", { columns: ["a", "a"] }],
    ]) {
      expect(() => fileSink(path, options)).toThrow(expect.objectContaining({ code: "FIX_USAGE" }));
    }
  });
});

describe("a resumed job", () => {
  it("ends with every line once, wherever its writes were cut", async () => {
    const rows = fc.array(fc.record({ k: fc.string({ unit: "grapheme" }), n: fc.nat() }, { noNullPrototype: true }), {
      minLength: 1,
    });
    const run = fc.record({ batches: fc.array(rows, { maxLength: 3 }), cut: fc.nat(100), forgotten: fc.nat(3) });
    const property = fc.asyncProperty(
      fc.constantFrom("a.ndjson", "a.csv"),
      fc.array(run, { maxLength: 5 }),
      async (name, runs) => {
        const [path, plainPath] = [newPath(name), newPath(name)];
        const plain = await open(plainPath);
        let writer = await open(path);
        let written = writer.position;
        const pending = [];
        for (const { batches, cut, forgotten } of runs) {
          await plain.write(batches.map((values) => seal(plain, ...values)));
          const sealed = batches.map((values) => seal(writer, ...values));
          await writer.write(sealed);
          await writer.close();
          pending.push(...sealed);
          written = pending.splice(0, forgotten).at(-1)?.position ?? written;
          fs.truncateSync(path, written.offset + Math.floor(((writer.position.offset - written.offset) * cut) / 100));
          writer = await open(path, resumed(written, writer.position));
          for (const batch of pending) await writer.write([batch]);
        }
        expect(read(path)).toBe(read(plainPath));
        await Promise.all([writer.close(), plain.close()]);
      },
    );
    await fc.assert(property, { seed: 1, numRuns: 60 });
  });

  it("fills in what a power cut left as zeros, in a file that has moved", async () => {
    const { path, pending, context } = await interrupted();
    fs.appendFileSync(path, "\0\0\0re");
    fs.renameSync(path, `${path}-moved`);
    await (await open(`${path}-moved`, context)).write([pending]);
    expect(read(`${path}-moved`)).toBe('"one"\n"two"\n"three"\n');
  });

  it("does not touch a file that has it all", async () => {
    const { path, pending, context } = await interrupted();
    fs.appendFileSync(path, pending.payload);
    fs.utimesSync(path, 1, 1);
    await (await open(path, context)).write([pending]);
    expect(fs.statSync(path)).toMatchObject({ mtimeMs: 1000, size: 20 });
  });

  it.each([
    [/it is missing/, (path) => fs.rmSync(path)],
    [/has 6 bytes, but the job wrote 12/, (path) => fs.truncateSync(path, 6)],
    [/content differs/, (path) => fs.writeFileSync(path, '"One"\n"two"\n')],
    [/last lines differ/, (path) => fs.appendFileSync(path, "note\n")],
    [/made only 20/, (path) => fs.appendFileSync(path, '"three"\nnote\n')],
  ])("refuses a changed file and leaves it be: %s", async (finding, change) => {
    const { path, pending, context } = await interrupted();
    change(path);
    const before = fs.existsSync(path) && read(path);
    await expect(open(path, context).then((writer) => writer.write([pending]))).rejects.toMatchObject(
      refusal("FIX_OUTPUT", finding),
    );
    expect(fs.existsSync(path) && read(path)).toBe(before);
  });

  it("knows a long file by its start and its end", async () => {
    const path = newPath();
    const writer = await open(path);
    await writer.write(["a", "b", "c"].map((letter) => seal(writer, letter.repeat(5_000_000))));
    await writer.close();
    for (const offset of [8_000_000, -100]) {
      await (await open(path, resumed(writer.position))).close();
      flipBit(path, offset);
      await expect(open(path, resumed(writer.position))).rejects.toThrow(/content differs/);
      flipBit(path, offset);
    }
  });

  it("overwrites no file for a sink that it has gained", async () => {
    const path = join(tempFolder({ out: "mine\n" }), "out");
    await expect(open(path, ADDED_SINK)).rejects.toMatchObject(refusal("FIX_OUTPUT", /exists/));
    expect(read(path)).toBe("mine\n");
  });

  it("refuses other columns, and a switch between a file and a stream", async () => {
    const path = newPath("out.csv");
    const writer = await open(path, NEW_JOB, { columns: ["a"] });
    await writer.close();
    await expect(open(path, resumed(writer.position), { columns: ["b"] })).rejects.toThrow(/columns a, not b/);
    await expect(open("-", (await interrupted()).context)).rejects.toThrow(/writing to a file, so stdout/);
  });
});

describe("while the job runs", () => {
  it.runIf(canLimitFileSize)("a full disk leaves whole lines, and a resume the rest", async () => {
    const { path, pending, context } = await interrupted();
    const writer = await open(path, context);
    await withFileSizeLimit(15, () =>
      expect(writer.write([pending])).rejects.toMatchObject(refusal("FREE_DISK", /out.*Free/)),
    );
    expect(read(path)).toBe('"one"\n"two"\n');
    await writer.close();
    await (await open(path, context)).write([pending]);
    expect(read(path)).toBe('"one"\n"two"\n"three"\n');
  });

  it.each([
    [/deleted/, (path) => fs.rmSync(path)],
    [/something else changed it/, (path) => fs.truncateSync(path, 0)],
    [/something else changed it/, (path) => fs.appendFileSync(path, "x")],
  ])("a change to the file stops it: %s", async (finding, change) => {
    const { path, pending, context } = await interrupted();
    const writer = await open(path, context);
    change(path);
    await expect(writer.write([pending])).rejects.toMatchObject(refusal("FIX_OUTPUT", finding));
  });
});

describe.skipIf(process.platform === "win32")("a stream", () => {
  it("is appended to by any number of sinks, and resumed unchecked", async () => {
    const [first, second] = [await open("/dev/null"), await open("/dev/null")];
    await first.write([seal(first, 1)]);
    await second.write([seal(second, 1)]);
    expect((await open("/dev/null", resumed(first.position))).position).toEqual(first.position);
  });

  it("fails with EPIPE as its cause once its reader has gone", async () => {
    const path = newPath();
    execFileSync("mkfifo", [path]);
    const reader = fs.createReadStream(path, { end: 1 });
    const writer = await open(path);
    const closed = once(reader.resume(), "close");
    await writer.write([seal(writer, 1)]);
    await closed;
    await expect(writer.write([seal(writer, 2)])).rejects.toMatchObject({ cause: { code: "EPIPE" } });
  });
});
