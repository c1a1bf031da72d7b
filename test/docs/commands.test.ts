import type { Command } from "commander";
import { expect, test } from "vitest";
import { program } from "../../src/cli/program.js";
import { BLOCKS, PAGES, read } from "./manual.js";

const PARSED = new Error("the command line is well formed");

/** The arguments of each `millrace` command in a shell script. */
function commandsIn(script: string): string[][] {
  const calls = script
    .replaceAll("\\\n", "")
    .matchAll(/(?:^|^\$ |\| |&& |npx )millrace((?: +(?:'.*?'|[^\s#&|;>]+))*)/gm);
  return [...calls].map(([, words]) => (words.match(/'.*?'|\S+/g) ?? []).map((word) => word.replace(/^'|'$/g, "")));
}

function silence(command: Command): void {
  command
    .exitOverride()
    .configureOutput({ writeOut() {}, writeErr() {} })
    .commands.forEach(silence);
}

/** What the real parser has against a command line, if anything. Nothing is run. */
async function complaintAbout(args: string[]): Promise<string | undefined> {
  const root = program().hook("preAction", () => Promise.reject(PARSED));
  silence(root);
  return root.parseAsync(args, { from: "user" }).then(
    () => "no command was reached",
    (error) => (error === PARSED || error.exitCode === 0 ? undefined : error.message),
  );
}

/** For a command that a sentence names, which may lack arguments or have placeholders for them. */
function unknownWords(args: string[]): string[] {
  let command = program();
  return args.filter((word) => {
    if (word.startsWith("--")) return word !== "--help" && !command.options.some(({ long }) => long === word);
    if (command.commands.length === 0 || word === "help" || !/^[a-z-]+$/.test(word)) return false;
    const next = command.commands.find((each) => each.name() === word);
    command = next ?? command;
    return next === undefined;
  });
}

test("the checks find a wrong command, flag or argument", async () => {
  const [fine, ...wrong] = commandsIn("millrace log list &\nnpx millrace log lsit\n$ millrace why --stat s");
  expect([await complaintAbout(fine), unknownWords(fine)]).toEqual([undefined, []]);
  expect(wrong.map(unknownWords)).toEqual([["lsit"], ["--stat"]]);
  for (const args of [...wrong, ["run"]]) expect(await complaintAbout(args)).toMatch(/unknown|missing/);
});

test("every command line in a block parses", async () => {
  const scripts = BLOCKS.filter(({ language, body }) => language === "sh" || body.startsWith("$ "));
  const lines = scripts.flatMap(({ page, body }) => commandsIn(body).map((args) => ({ page, args })));
  expect(lines.length).toBeGreaterThan(40);
  for (const { page, args } of lines)
    expect.soft(await complaintAbout(args), `${page}: ${args.join(" ")}`).toBeUndefined();
});

test("every command and flag that a sentence names exists", () => {
  const flagsOf = (command: Command): unknown[] => [
    ...command.options.map(({ long }) => long),
    ...command.commands.flatMap(flagsOf),
  ];
  const flags = [...flagsOf(program()), "--help"];
  // The pages for contributors also name the flags of scripts and of Node.
  const forUsers = PAGES.filter((page) => !/(testing|performance|nexmark|storage|architecture)\.md$/.test(page));
  const spansOf = (page: string): string[] =>
    [
      ...read(page)
        .replace(/^```[\s\S]*?^```/gm, "")
        .matchAll(/`([^`]+)`/g),
    ].map(([, span]) => span);
  const unknown = [
    ...PAGES.flatMap((page) =>
      spansOf(page)
        .flatMap(commandsIn)
        .flatMap(unknownWords)
        .map((word) => `${page}: ${word}`),
    ),
    ...forUsers.flatMap((page) =>
      spansOf(page)
        .flatMap((span) => (span.startsWith("--") ? (span.match(/--[a-z][a-z-]*[a-z]\b(?!-)/g) ?? []) : []))
        .filter((flag) => !flags.includes(flag))
        .map((flag) => `${page}: ${flag}`),
    ),
  ];
  expect(unknown).toEqual([]);
});
