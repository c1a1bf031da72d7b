import { MillraceError } from "../../model/errors.js";
import type { Retirement } from "../../model/migration.js";
import type { Topology } from "../../model/topology.js";

/** What becomes of a stage in the end, since a name that it is given may have been retired in turn. */
export function retirementOf({ retired }: Topology, name: string): Retirement | undefined {
  let retirement = retired?.get(name);
  for (let steps = 0; retirement?.kind === "rename" && retired!.has(retirement.to) && steps < retired!.size; steps++) {
    retirement = retired!.get(retirement.to);
  }
  return retirement;
}

/** A retired name must be out of use. That is what makes it safe to leave `drop` and `rename` in the code. */
export function checkRetirements(topology: Topology): void {
  const names = new Set(topology.stages.map(({ name }) => name));
  for (const [name, { kind }] of topology.retired ?? []) {
    if (names.has(name)) {
      const wayOut = kind === "drop" ? "To start a stage afresh, give it a new name" : "Give that stage its new name";
      throw new MillraceError(
        "FIX_USAGE",
        `cannot ${kind} "${name}" while the pipeline has a stage of that name. ${wayOut}`,
      );
    }
    const end = retirementOf(topology, name)!;
    if (end.kind === "rename" && !names.has(end.to)) {
      throw new MillraceError("FIX_USAGE", `cannot rename "${name}" to "${end.to}": the pipeline has no such stage`);
    }
  }
}
