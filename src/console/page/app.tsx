import type { VNode } from "preact";
import { useEffect, useMemo, useState } from "preact/hooks";
import { explain } from "../../vitals/explain.js";
import type { Vitals } from "../../vitals/vitals.js";
import { Charts } from "./charts.js";
import { clock, sentence } from "./format.js";
import { Graph } from "./graph.js";
import { advance, type Picture } from "./history.js";
import { KeyPanel } from "./key-panel.js";
import { usePoll } from "./poll.js";
import { Records } from "./records.js";
import { StagePanel } from "./stage-panel.js";
import { Totals } from "./totals.js";
import { Verdict } from "./verdict.js";
import { Shards, Workers } from "./workers.js";

export function App(): VNode {
  const [picture, setPicture] = useState<Picture>();
  const [problem, setProblem] = useState<string>();
  const [isPaused, setPaused] = useState(false);
  usePoll<Vitals>(isPaused ? undefined : "api/vitals", (reply) => {
    setProblem("problem" in reply ? reply.problem : undefined);
    if ("value" in reply) setPicture((before) => advance(before, reply.value));
  });
  const vitals = picture?.vitals;
  const link = isPaused ? "Paused" : !vitals ? "Connecting" : problem === undefined ? "Live" : "No answer";

  return (
    <>
      <header>
        <div class="bar">
          <img src="icon.svg" alt="Millrace" width="26" height="26" />
          <h1>{vitals?.job ?? "Millrace"}</h1>
          {vitals && <span class="badge wide-only">{vitals.guarantee}</span>}
          <span class={`link dot ${link === "Live" ? "good" : link === "No answer" ? "bad" : ""}`}>{link}</span>
          {vitals && <time class="quiet wide-only">{clock(vitals.atMs)} UTC</time>}
          <button type="button" onClick={() => setPaused(!isPaused)}>
            {isPaused ? "Resume updates" : "Pause updates"}
          </button>
        </div>
        {vitals && problem !== undefined && (
          <p class="outage" role="alert">
            <strong>The job does not answer.</strong> {sentence(problem)} This is how it stood at {clock(vitals.atMs)}{" "}
            UTC. {!isPaused && "The page keeps trying."}
          </p>
        )}
      </header>
      {picture ? (
        <Job picture={picture} isStale={problem !== undefined} isPaused={isPaused} />
      ) : (
        <p class="empty" role="status">
          Waiting for the job. {problem !== undefined && sentence(problem)}
        </p>
      )}
    </>
  );
}

interface JobProps {
  readonly picture: Picture;
  readonly isStale: boolean;
  readonly isPaused: boolean;
}

function Job({ picture, isStale, isPaused }: JobProps): VNode {
  const { vitals } = picture;
  const [chosen, choose] = useState<string>();
  const stage = vitals.stages.find(({ name }) => name === chosen) ?? vitals.stages[0]!;
  const explanation = useMemo(() => explain(vitals), [vitals]);
  const stalls = explanation.causes.filter(({ isStall }) => isStall);
  const title = `${isStale ? "No answer · " : stalls.length > 0 ? "Stalled · " : ""}${vitals.job} · Millrace`;
  useEffect(() => {
    document.title = title;
  }, [title]);

  return (
    <main class={isStale ? "stale" : ""}>
      <Verdict explanation={explanation} nowMs={vitals.atMs} choose={choose} />
      <Totals picture={picture} />
      <Graph picture={picture} stalls={stalls} chosen={stage.name} choose={choose} />
      <Charts picture={picture} stage={stage} />
      <div class="pair">
        <StagePanel picture={picture} stage={stage} />
        <KeyPanel vitals={vitals} chosen={stage} isPaused={isPaused} />
      </div>
      <Records vitals={vitals} />
      <div class="pair">
        <Workers picture={picture} />
        <Shards picture={picture} />
      </div>
    </main>
  );
}
