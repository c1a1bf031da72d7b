import { type Command, InvalidArgumentError, Option } from "commander";

/** The flags that say how a job is run, whichever command describes the job. */
export interface JobFlags {
  readonly state?: string;
}

export function addJobFlags(command: Command): Command {
  return command
    .optionsGroup("Running:")
    .addOption(flag("--state <dir>", "keep the job's state here, so that the same command resumes it"))
    .helpOption("-h, --help", "show this help");
}

export function flag(usage: string, description: string): Option {
  return new Option(usage, description).argParser(givenValue);
}

/** A flag that may be given several times; its values are collected in order. */
export function repeatedFlag(usage: string, description: string): Option {
  return new Option(usage, description).argParser((value, earlier: string[] = []) => [...earlier, givenValue(value)]);
}

/** Catches `--state "$UNSET"` and `--out --count`, which would otherwise run with a meaning nobody intended. */
function givenValue(value: string): string {
  if (value === "" || value.startsWith("--")) throw new InvalidArgumentError("Its value is missing.");
  return value;
}
