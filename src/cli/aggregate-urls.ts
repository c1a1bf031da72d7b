import { maskUrl, secretsInUrl } from "../connectors/kit/secrets.js";
import { usageError } from "./exit.js";

/** What a path on the command line names. */
export type System = "file" | "kafka" | "kinesis" | "s3" | "postgres";

/** Paths that one source reads. */
export interface InputGroup {
  /** The name of its stage, which a state folder stores. */
  readonly stage: string;
  readonly system: System;
  readonly paths: readonly string[];
}

/** A Windows drive has one letter. */
const SCHEME = /^([a-z][a-z\d+.-]+):\/\//i;
const SECRET_VARIABLES: Readonly<Record<Exclude<System, "file">, string>> = {
  postgres: "PGPASSWORD",
  kafka: "KAFKA_USERNAME and KAFKA_PASSWORD",
  kinesis: "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY",
  s3: "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY",
};

/** Precondition: `checkPath` has passed it. */
export function systemOf(path: string): System {
  const scheme = SCHEME.exec(path)?.[1] ?? "file";
  return (scheme === "postgresql" ? "postgres" : scheme) as System;
}

/** Refuses a URL of any other system, and one with a secret in it. So from here on, a path is fit to show and store. */
export function checkPath(path: string, role: string, systems: readonly Exclude<System, "file">[]): void {
  if (!SCHEME.test(path)) return;
  const system = systems.find((candidate) => candidate === systemOf(path));
  if (system === undefined) {
    const urls = systems.map((name) => `${name}://`).join(", ");
    throw usageError(`${role} cannot be ${maskUrl(path)}; give a file's path${urls && `, or a URL with ${urls}`}`);
  }
  // After an S3 bucket's name comes a glob, in which `?`, `:` and `@` are ordinary.
  const mayBeSecret = system === "s3" ? path.replace(/^(s3:\/\/[^/:]*)\/.*/s, "$1") : path;
  if (secretsInUrl(mayBeSecret).length > 0) {
    const problem = `${maskUrl(path)} holds a secret, which every user of this machine can read in a command line`;
    throw usageError(`${problem}; leave it out, and set ${SECRET_VARIABLES[system]}`);
  }
}

/** All files are one source, and so are all objects of S3, and a URL that is given twice. The only source is named `input`. */
export function inputGroups(paths: readonly string[]): InputGroup[] {
  const groups: { system: System; paths: string[] }[] = [];
  for (const path of paths) {
    const system = systemOf(path);
    const group =
      system === "file" || system === "s3"
        ? groups.find((other) => other.system === system)
        : groups.find((other) => other.paths[0] === path);
    if (group) group.paths.push(path);
    else groups.push({ system, paths: [path] });
  }
  return groups.map((group, index) => {
    const nth = groups.slice(0, index + 1).filter(({ system }) => system === group.system).length;
    const isPlain = groups.length === 1 || group.system === "file";
    return { ...group, stage: isPlain ? "input" : `input-${group.system}${nth > 1 ? `-${nth}` : ""}` };
  });
}
