import { MillraceError } from "../../model/errors.js";

/** Why a pipeline cannot take over stored state. */
export interface Objection {
  readonly problem: string;
  /** A sentence, for whoever can edit the pipeline. */
  readonly wayOut: string;
}

const START_OVER = "Run the job as it was, or start over with a new state folder";

/** An upgrade that would lose or misread state. Nothing has been changed. */
export class UpgradeRefusal extends MillraceError {
  readonly #where: string;
  readonly #objections: readonly Objection[];

  /** `where` is a subject for a sentence, like "the state in ./state". */
  constructor(where: string, objections: readonly Objection[]) {
    const lines = objections.map(({ problem, wayOut }) => `  - ${problem}. ${wayOut}.`);
    const ending = "Nothing was changed. You can also run the job as it was, or start over with a new state folder";
    super("USE_OTHER_STATE", [`this pipeline cannot take over ${where}:`, ...lines, ending].join("\n"));
    this.#where = where;
    this.#objections = objections;
  }

  /** The same for a job that is made of flags, whose user has no code to edit. */
  withoutCode(): MillraceError {
    const problems = this.#objections.map(({ problem }) => problem).join("; ");
    return new MillraceError(this.code, `${this.#where} was made with other settings: ${problems}. ${START_OVER}`);
  }
}

/** For state that no upgrade could make this run's. */
export function otherJob(problem: string, wayBack: string): MillraceError {
  return new MillraceError("USE_OTHER_STATE", `${problem}. ${wayBack}, or start over with a new state folder`);
}
