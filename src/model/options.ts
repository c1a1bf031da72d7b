import { MillraceError } from "./errors.js";

/** `owner` is what the user has called, such as `kafkaSink`. */
export function misuse(owner: string, problem: string): MillraceError {
  return new MillraceError("FIX_USAGE", `${owner}: ${problem}`);
}

/** A misspelt option would otherwise be ignored without a word. `flags` are the options that are true or false. */
export function checkOptionNames(
  owner: string,
  options: object | undefined,
  others: readonly string[],
  flags: readonly string[] = [],
): void {
  const names = [...new Set([...others, ...flags])];
  if (options !== undefined && typeof options !== "object")
    throw misuse(owner, `its options go in an object, as in { ${names[0]}: … }`);
  for (const [name, value] of Object.entries(options ?? {})) {
    if (!names.includes(name)) throw misuse(owner, `there is no option "${name}"; the options are ${names.join(", ")}`);
    if (flags.includes(name) && value !== undefined && typeof value !== "boolean") {
      throw misuse(owner, `\`${name}\` must be true or false`);
    }
  }
}
