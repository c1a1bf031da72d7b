import { appendFileSync, copyFileSync, readFileSync, renameSync, rmSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { fieldSource } from "../../../src/connectors/file-source/index.js";
import { jsonLinesOf, millrace, startMillrace } from "../../support/command.js";
import { tempFolder } from "../../support/temp-folder.js";
import { Reading } from "./reading.js";

const table = (...numbers) => `k,n\n${rows(...numbers)}`;
const rows = (...numbers) => numbers.map((n) => `x,${n}\n`).join("");

async function follow(name, files = { "app.csv": table(1) }) {
  const folder = tempFolder(files);
  const source = fieldSource(join(folder, name), [{ path: "n", as: "number" }], { follow: true });
  const reading = await (await Reading.open(source)).drain();
  const upTo = async (n) => {
    await reading.until(() => reading.values.some(([value]) => value === n));
    expect(reading.rejects).toEqual([]);
    return reading.values.flat();
  };
  return { folder, log: join(folder, "app.csv"), source, reading, upTo };
}

describe.each([
  ["a folder", ""],
  ["a named file", "app.csv"],
])("following %s", (_, name) => {
  test("waits for the end of a half-written line", async () => {
    const { log, upTo } = await follow(name);
    appendFileSync(log, "x,2\nx,3");
    expect(await upTo(2)).toEqual([1, 2]);
    appendFileSync(log, "3\n");
    expect(await upTo(33)).toEqual([1, 2, 33]);
  });

  test("finishes a renamed file before the new one, in the same partition", async () => {
    const { log, reading, upTo } = await follow(name);
    renameSync(log, `${log}.1`);
    writeFileSync(log, "");
    appendFileSync(`${log}.1`, rows(2));
    await upTo(2);
    appendFileSync(`${log}.1`, "x,3");
    appendFileSync(log, "n;k\n4;x\n");
    expect(await upTo(4)).toEqual([1, 2, 3, 4]);
    expect(reading.reader.partitions()).toEqual([log]);
  });

  test("finishes a file that was deleted", async () => {
    const { log, upTo } = await follow(name);
    appendFileSync(log, rows(2));
    rmSync(log);
    writeFileSync(log, table(3));
    expect(await upTo(3)).toEqual([1, 2, 3]);
  });

  test("notices a truncation although the file has grown again, and finishes the copy", async () => {
    const { log, upTo } = await follow(name);
    appendFileSync(log, rows(2));
    copyFileSync(log, `${log}.1`);
    truncateSync(log);
    appendFileSync(log, table(3, 4, 5));
    expect(await upTo(5)).toEqual([1, 2, 3, 4, 5]);
  });

  test("reads a truncated file from its start, though it begins as before", async () => {
    const { log, upTo } = await follow(name, { "app.csv": table(1, 2, 3) });
    writeFileSync(log, table(1, 4));
    expect(await upTo(4)).toEqual([1, 2, 3, 1, 4]);
  });

  test("counts nothing twice when rotated files are shifted and compressed, nor after a restart", async () => {
    const { log, source, reading, upTo } = await follow(name);
    for (let n = 2; n < 7; n++) {
      if (n > 2) {
        writeFileSync(`${log}.${n}.gz`, gzipSync(readFileSync(`${log}.1`)));
        rmSync(`${log}.1`);
      }
      renameSync(log, `${log}.1`);
      writeFileSync(log, table(n));
      await upTo(n);
    }
    expect(reading.values.flat()).toEqual([1, 2, 3, 4, 5, 6]);
    await reading.reader.close();
    appendFileSync(log, rows(7));
    expect((await (await Reading.open(source, { positions: reading.positions })).drain()).values).toEqual([[7]]);
  });
});

test("a copy that waits beside its original is not counted", async () => {
  const { folder, log, reading, upTo } = await follow("");
  copyFileSync(log, `${log}.1`);
  await expect.poll(() => reading.warnings).toEqual([expect.stringMatching(/app\.csv\.1 is a copy/)]);
  appendFileSync(log, rows(2));
  await upTo(2);
  writeFileSync(log, table(3));
  await upTo(3);
  writeFileSync(join(folder, "other.csv"), table(1, 4));
  expect(await upTo(4)).toEqual([1, 2, 3, 1, 4]);
});

test("a gzip file is read as it arrives", async () => {
  const { folder, upTo } = await follow("", { "a.gz": "" });
  const numbers = Array.from({ length: 5000 }, (_, n) => n);
  const whole = gzipSync(table(...numbers));
  writeFileSync(join(folder, "a.gz"), whole.subarray(0, 3000));
  await upTo(0);
  appendFileSync(join(folder, "a.gz"), whole.subarray(3000));
  expect(await upTo(4999)).toEqual(numbers);
});

describe("stdin", () => {
  test("gives results as lines trickle in", async () => {
    const { child, printed, outcome } = startMillrace("aggregate - --time ts --window 1s --max-delay 0s");
    child.stdin.write("ts\n1767225600\n1767225601\n17672");
    await expect.poll(() => jsonLinesOf(printed.stdout), { timeout: 30_000 }).toMatchObject([{ count: 1 }]);
    child.stdin.end("25601");
    expect(jsonLinesOf((await outcome).stdout)).toMatchObject([{ count: 1 }, { count: 2 }]);
  });

  test("may be gzipped, and is read ahead to tell day from month", async () => {
    const stdin = gzipSync(`ts\n${"03/04/2026\n".repeat(20_000)}25/04/2026\n`);
    const { stdout } = await millrace("aggregate - --time ts --window 1mo", { stdin });
    expect(jsonLinesOf(stdout)).toMatchObject([{ start: "2026-04-01T00:00:00.000Z", count: 20_001 }]);
  });

  test("has its misspelt fields found", async () => {
    const { status, stdout, stderr } = await millrace("aggregate - --key usr", { stdin: '{"user":"a"}\n' });
    expect([status, stdout]).toEqual([1, ""]);
    expect(stderr).toMatch(/stdin: no record has the field "usr"; the fields are "user"/);
  });
});
