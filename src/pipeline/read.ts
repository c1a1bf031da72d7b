import { MillraceError } from "../model/errors.js";
import { ALL_TIME, OVERLAP_OUTPUT, type Source } from "../model/source.js";
import { type Flow, MAIN_OUTPUT, REJECTS_OUTPUT, type SourceStage } from "../model/topology.js";
import type { Backfill } from "./backfill.js";
import { FlowStream } from "./flow-stream.js";
import { checkName, checkStageOptions, type StageList } from "./stage-list.js";
import type { NodeOptions } from "./stream.js";

/** Adds a source's stages, and gives its stream with the further outputs on it. */
export function readSource(
  stages: StageList,
  name: string,
  source: Source<unknown> | Backfill<unknown>,
  options: NodeOptions | undefined,
): FlowStream {
  checkName(name, "a source");
  checkStageOptions(name, options, []);
  const added = stagesOf(name, source);
  for (const stage of added) stages.add(stage, options?.node);
  const finite = added.every((stage) => stage.source.finite);
  const lagMs = Math.max(...added.map((stage) => stage.source.lagMs ?? 0));
  const stream = (output: string): FlowStream => {
    const keyed = output === MAIN_OUTPUT && added.every((stage) => stage.source.keyed);
    const traits = { keyed, finite, lagMs, revisedBy: undefined, unordered: [] };
    const inputs = added.map((stage): Flow => ({ kind: "output", stage: stage.name, output }));
    return new FlowStream(stages, inputs.length === 1 ? inputs[0]! : { kind: "union", inputs }, traits);
  };
  const further = added.length === 1 ? [REJECTS_OUTPUT] : [REJECTS_OUTPUT, OVERLAP_OUTPUT];
  return Object.assign(stream(MAIN_OUTPUT), Object.fromEntries(further.map((output) => [output, stream(output)])));
}

/**
 * A backfill is two stages, so that each side keeps its own positions, delay and watermark, and there is no moment of
 * changing over for a crash to fall in. The live side has the name, since that is what senders address.
 */
function stagesOf(name: string, source: Source<unknown> | Backfill<unknown>): SourceStage[] {
  if (typeof (source as Source<unknown>)?.open === "function")
    return [{ kind: "source", name, source: source as Source<unknown> }];
  const { history, live, cutoverMs } = (source ?? {}) as Backfill<unknown>;
  if (cutoverMs === undefined) {
    throw new MillraceError("FIX_USAGE", `"${name}" needs a source, like read("${name}", fileSource("in.ndjson"))`);
  }
  return [
    { kind: "source", name: `${name}/history`, source: history, span: { ...ALL_TIME, untilMs: cutoverMs } },
    { kind: "source", name, source: live, span: { ...ALL_TIME, fromMs: cutoverMs } },
  ];
}
