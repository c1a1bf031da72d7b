import type { Cause, Explanation } from "../vitals/explanation.js";
import { printable } from "../vitals/words.js";

export function whyText({ causes, lateness }: Explanation): string {
  return [...causes.map(causeText), ...lateness.map(({ text }) => `Late: ${text}.`)].join("\n\n");
}

function causeText({ kind, isStall, problem, remedy, path }: Cause): string {
  const isWell = kind === "flowing" || kind === "ended";
  const headline = isWell ? sentence(problem) : `${isStall ? "Stalled" : "Waiting"}: ${problem}.`;
  const way = path.length > 1 ? [`  Traced through ${printable(path.join(" > "))}.`] : [];
  return [headline, `  ${sentence(remedy)}`, ...way].join("\n");
}

function sentence(text: string): string {
  return `${text[0]!.toUpperCase()}${text.slice(1)}.`;
}
