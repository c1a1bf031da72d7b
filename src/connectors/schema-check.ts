import { show } from "../engine/handler-error.js";
import { Fault, quoted } from "../formats/input/fault.js";
import type { Check } from "../formats/input/object-projection.js";
import { messageOf } from "../model/errors.js";
import { misuse } from "../model/options.js";
import type { Issue, Schema, Verdict } from "../model/schema.js";

const SHOWN_ISSUES = 5;
const LONGEST_MESSAGE = 300;
const DECIDE_AT_ONCE = "a source's schema must decide at once, so make calls to other services in mapAsync";

/** Gives what the schema makes of a value, or names the fields at fault. `owner` names the source in messages. */
export function schemaCheck<T>(schema: Schema<T> | undefined, owner: string): Check<T> | undefined {
  if (schema === undefined) return undefined;
  const unfit = (problem: string): Error => misuse(owner, `\`schema\` ${problem}`);
  const standard = schema?.["~standard"];
  if (standard?.version !== 1 || typeof standard.validate !== "function") {
    throw unfit("must be a Standard Schema (version 1), such as z.object({ … }) of Zod, Valibot's or ArkType's");
  }
  // The standard has no way to ask, but Valibot tells.
  if ("async" in schema && schema.async === true) throw unfit(`is asynchronous; ${DECIDE_AT_ONCE}`);

  return (value) => {
    let verdict: Verdict<T> | Promise<Verdict<T>>;
    try {
      verdict = standard.validate(value);
    } catch (error) {
      throw new Fault(`the schema threw: ${shortened(messageOf(error))}`);
    }
    if ("then" in verdict) {
      verdict.then(undefined, () => {});
      const zod = "Zod also answers so when a transform or refinement throws, where it should report an issue";
      throw unfit(`answered with a promise for ${shortened(show(value))}; ${DECIDE_AT_ONCE}. ${zod}`);
    }
    if (verdict.issues) throw new Fault(describeIssues(verdict.issues));
    return verdict.value;
  };
}

function describeIssues(issues: readonly Issue[]): string {
  const shown = [...issues].slice(0, SHOWN_ISSUES).map(({ message, path = [] }) => {
    const field = Array.from(path, (step) => String(typeof step === "object" ? step.key : step)).join(".");
    return `${path.length > 0 ? `the field ${quoted(field)}` : "the record"} fails the schema: ${shortened(message)}`;
  });
  if (issues.length > SHOWN_ISSUES) shown.push(`and ${issues.length - SHOWN_ISSUES} more`);
  return shown.join("; ") || "the record fails the schema";
}

/** Validators quote the input, and a reason must fit in a gRPC status. */
function shortened(message: string): string {
  return message.length > LONGEST_MESSAGE ? `${message.slice(0, LONGEST_MESSAGE)}…` : message;
}
