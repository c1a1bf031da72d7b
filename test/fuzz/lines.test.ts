import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { isLogLine, logCells } from "../../src/formats/input/access-log.js";
import { findHeader } from "../../src/formats/input/csv/find-header.js";
import { RowSplitter } from "../../src/formats/input/csv/row-splitter.js";
import { Fault } from "../../src/formats/input/fault.js";
import { fuzz, garbledText, REFUSED, unlessRefused } from "./fuzz.js";

const textOf = (pieces, limits = {}) => fc.string({ unit: fc.constantFrom(...pieces), ...limits });

describe("access logs", () => {
  const QUOTED_PIECES = [..."a/? []-é\u2028", '\\"', "\\\\", "\\x16", " 200 ", "HTTP"];
  const quoted = textOf(QUOTED_PIECES).map((text) => `/${text}`);
  const entry = fc.record({
    host: fc.constantFrom("", "", "example.com:443 ", "example.com ", "[::1]:80 "),
    client: fc.oneof(fc.ipV4(), fc.ipV6(), fc.constantFrom("::1", "10.0.0.1:4711", "a.example", "10.0.0.1, 10.0.0.2")),
    user: fc.constantFrom(null, "ada", "ada lovelace", "ada king lovelace", "a@example.com"),
    method: fc.constantFrom("GET", "M-SEARCH"),
    path: quoted,
    protocol: fc.constantFrom(null, "HTTP/1.1", "HTTP/2"),
    status: fc.option(fc.integer({ min: 100, max: 599 })),
    bytes: fc.option(fc.integer({ min: 0, max: 1e14 })),
    combined: fc.option(fc.tuple(fc.option(quoted), fc.option(quoted))),
    more: fc.constantFrom("", " 0.003", ' rt=1 "x"'),
  });
  const TIME = "31/Jan/2026:21:30:00 +0000";

  function lineOf({ host, client, user, method, path, protocol, status, bytes, combined, more }) {
    const request = [method, path, protocol].filter(Boolean).join(" ");
    const rest = (combined ?? []).map((text) => ` "${text ?? "-"}"`).join("");
    return `${host}${client} - ${user ?? "-"} [${TIME}] "${request}" ${status ?? "-"} ${bytes ?? "-"}${rest}${more}`;
  }

  test("each field comes back in its own column", () => {
    const property = fc.property(entry, (fields) => {
      const { client, user, method, path, protocol, status, bytes, combined } = fields;
      const cells = [client, user, TIME, method, path, protocol, status, bytes, ...(combined ?? [null, null])];
      expect(logCells(lineOf(fields))).toEqual(cells);
    });
    fuzz(1000, property);
  });

  test("a garbled line is refused, or gives cells that it holds, in order", () => {
    const property = fc.property(garbledText(entry.map(lineOf), [...'"\\[] -1\0\r']), (line) => {
      const cells = unlessRefused(
        (error) => error instanceof Fault,
        () => logCells(line),
      );
      expect(isLogLine(line)).toBe(cells !== REFUSED);
      let rest = line;
      for (const cell of cells === REFUSED ? [] : cells.filter((cell) => cell !== null).map(String)) {
        expect(rest).toContain(cell);
        rest = rest.slice(rest.indexOf(cell) + cell.length);
      }
    });
    fuzz(1000, property);
  });

  test("the longest line is refused without a search, whatever it repeats", () => {
    for (const start of ["", "a - - [", `a - - [${TIME}] "`, `a - - [${TIME}] "GET /" 200 1 "`]) {
      for (const piece of ["a", "a ", "a, ", ":1", "- ", " [", '] "', '\\"', " HTTP/1"]) {
        expect(isLogLine(start + piece.repeat(250_000 / piece.length))).toBe(false);
      }
    }
  });
});

describe("CSV", () => {
  const delimiter = fc.constantFrom(",", ";", "\t", "|");
  const PIECES = [...'a ,;\t|"é', ', "', '""'];

  test("cells come back as they were written, among blanks and stray quotes", () => {
    const cell = fc.tuple(textOf([...PIECES, "\n"]), fc.boolean(), fc.constantFrom("", " "), fc.constantFrom("", "  "));
    const property = fc.property(delimiter, fc.array(cell, { minLength: 1, maxLength: 4 }), (between, cells) => {
      const written = cells.map(([text, isQuoted, before, after]) => {
        const needsQuotes = text.includes(between) || /^["\s]|\s$|\n/.test(text);
        return before + (isQuoted || needsQuotes ? `"${text.replaceAll('"', '""')}"` : text) + after;
      });
      expect(new RowSplitter(between).split(written.join(between))).toEqual(cells.map(([text]) => text));
    });
    fuzz(3000, property);
  });

  test("any row is refused, or split with nothing lost but blanks, quotes and delimiters", () => {
    const property = fc.property(delimiter, textOf([...PIECES, "\r", "b"], { maxLength: 16 }), (between, row) => {
      const cells = new RowSplitter(between).split(row);
      const kept = (text) => text.replace(/[\s"]/g, "");
      if (typeof cells !== "string") expect(kept(cells.join(between))).toBe(kept(row));
    });
    fuzz(3000, property);
  });

  test("a header is found within any lines that are not all blank", () => {
    const lines = fc.array(textOf([...PIECES, "1", "k", "sep="]), { maxLength: 12 });
    const property = fc.property(lines, (sample) => {
      const header = findHeader(sample, ["k"]);
      if (header) expect(header.firstLine < header.endLine && header.endLine <= sample.length).toBe(true);
      else expect(sample.slice(1).join("")).not.toMatch(/a.*k|k.*a/);
    });
    fuzz(1000, property);
  });

  test("a row of a million characters is split without a search", () => {
    for (const piece of ['a "', ' ""', ', "a"', " ", '"a" ']) {
      const row = `a"${piece.repeat(1e6 / piece.length)}`;
      expect(new RowSplitter(",").split(row)[0]).toMatch(/^a"/);
    }
  });
});
