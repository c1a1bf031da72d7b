import { mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { COMMAND_PATH, PROJECT_ROOT } from "../support/command.js";
import { tempFolder } from "../support/temp-folder.js";

export interface Block {
  readonly page: string;
  /** The line of the page on which the body starts, from 1. */
  readonly line: number;
  readonly language: string;
  /** The name under which the reader is to save it, as in "```ts billing.ts"; otherwise empty. */
  readonly file: string;
  readonly body: string;
}

export const read = (path: string): string => readFileSync(join(PROJECT_ROOT, path), "utf8");

export const PAGES = [
  "README.md",
  ...readdirSync(join(PROJECT_ROOT, "docs"), { recursive: true }).map((name) => `docs/${name}`),
].filter((name) => name.endsWith(".md"));

export const BLOCKS: readonly Block[] = PAGES.flatMap((page) => {
  const text = read(page);
  return [...text.matchAll(/^```(\w*) ?(.*)\n([\s\S]*?)^```/gm)].map(({ 1: language, 2: file, 3: body, index }) => {
    return { page, line: text.slice(0, index).split("\n").length + 1, language, file, body };
  });
});

export const isProgram = ({ language, body }: Block): boolean => language === "ts" && /^export default /m.test(body);

/** A reader's project, with these files and with this checkout installed. */
export function readersFolder(files: Record<string, string>): string {
  const folder = tempFolder({ ...files, "package.json": '{"type":"module"}' });
  mkdirSync(join(folder, "node_modules/.bin"), { recursive: true });
  symlinkSync(PROJECT_ROOT, join(folder, "node_modules/millrace"));
  for (const name of ["zod", "@types"]) {
    symlinkSync(join(PROJECT_ROOT, "node_modules", name), join(folder, "node_modules", name));
  }
  const command = `#!/bin/sh\nexec "${process.execPath}" "${COMMAND_PATH}" "$@"\n`;
  writeFileSync(join(folder, "node_modules/.bin/millrace"), command, { mode: 0o755 });
  return folder;
}
