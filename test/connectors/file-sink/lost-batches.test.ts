import { appendFileSync, readFileSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { fileSink } from "../../../src/connectors/file-sink/index.js";
import { tempFolder } from "../../support/temp-folder.js";

function seal(writer, values) {
  for (const value of values) writer.add(value);
  return { payload: writer.seal(), position: writer.position };
}

/** A job that wrote `written`, committed `lost`, and died when `damage` of that had reached the file. */
async function crashed(name, written, lost, damage) {
  const path = join(tempFolder(), name);
  const writer = await fileSink(path).open({ newJob: true, losesBatches: true });
  if (written.length > 0) await writer.write([seal(writer, written)]);
  const stored = { written: writer.position };
  appendFileSync(path, damage(Buffer.from(seal(writer, lost).payload)));
  await writer.close();
  return { path, stored: { ...stored, committed: writer.position } };
}

/** Writes one more value, and checks that the run after that knows the file again. */
async function goOn({ path, stored }, value, restoration?) {
  const writer = await fileSink(path).open({ newJob: false, losesBatches: true, stored, restoration });
  await writer.write([seal(writer, [value])]);
  await writer.close();
  const { position } = writer;
  const again = { newJob: false, losesBatches: true, stored: { written: position, committed: position } };
  await (await fileSink(path).open(again)).close();
  return readFileSync(path, "utf8");
}

test("wherever a write is torn, its whole lines stay and the rest goes", async () => {
  const lost = '"a\\""\n22\n';
  for (let length = 0; length <= lost.length; length++) {
    const job = await crashed("out.ndjson", [1], ['a"', 22], (bytes) => bytes.subarray(0, length));
    expect(await goOn(job, 3)).toBe(`1\n${lost.slice(0, length).replace(/[^\n]+$/, "")}3\n`);
  }
});

test.each([
  ["its header was lost", 0, "b\nlast\n"],
  ["its header is torn", 1, "b\nlast\n"],
  ["only its header came", 2, "a\nlast\n"],
  ["a cell is torn after a newline of its own", 5, "a\nlast\n"],
  ["all came", 8, 'a\n"x\ny"\nlast\n'],
])("a CSV file has one header and whole rows when %s", async (_, length, expected) => {
  const job = await crashed("out.csv", [], [{ a: "x\ny" }], (bytes) => bytes.subarray(0, length));
  expect(await goOn(job, { [expected[0]]: "last" })).toBe(expected);
});

test("nothing is kept past the zeros that a power cut left", async () => {
  const job = await crashed("out.ndjson", [1], [22, 33, 44], (bytes) => bytes.fill(0, 4, 5));
  expect(await goOn(job, 5)).toBe("1\n22\n5\n");
});

test("a file that is shorter than was written, or longer than was made, is still refused", async () => {
  const job = await crashed("out.ndjson", [1], [2], () => "2\n3\n");
  await expect(goOn(job, 4)).rejects.toThrow(/made only 4/);
  truncateSync(job.path, 1);
  await expect(goOn(job, 4)).rejects.toThrow(/the job wrote 2/);
});

test("a restore rewinds a file that went on differently after the backup", async () => {
  const job = await crashed("out.ndjson", [1], [2], () => "777\n8\n");
  expect(await goOn(job, 4, { outputs: "rewind" })).toBe("1\n4\n");
});
