import type { VNode } from "preact";
import { counted } from "../../model/wording.js";
import type { Cause, Explanation } from "../../vitals/explanation.js";
import { finding, sentence } from "./format.js";

const MOST_CAUSES = 3;

interface VerdictProps {
  readonly explanation: Explanation;
  readonly nowMs: number;
  choose(stage: string): void;
}

/** The answer to "why is nothing coming out?", before it is asked. */
export function Verdict({ explanation: { causes, lateness }, nowMs, choose }: VerdictProps): VNode {
  const stalls = causes.filter(({ isStall }) => isStall);
  const shown = stalls.length > 0 ? stalls.slice(0, MOST_CAUSES) : causes.slice(0, 1);
  const [word, tone] = verdictOf(shown[0]!);
  return (
    <section class={`verdict ${tone}`} aria-label="Verdict">
      {/* Only the word is announced, since the sentences change every second. */}
      <h2 class={`dot ${tone}`} aria-live="polite">
        {word}
      </h2>
      <div class="causes">
        {shown.map((cause, index) => (
          <div key={index} class="cause">
            <div>
              <p class="problem">{finding(cause.problem, nowMs)}</p>
              {cause.remedy && <p class="remedy">{withCode(finding(cause.remedy, nowMs))}</p>}
            </div>
            {cause.isStall && cause.stage && (
              <button type="button" onClick={() => choose(cause.stage)}>
                Show {cause.stage}
              </button>
            )}
          </div>
        ))}
        {stalls.length > MOST_CAUSES && (
          <p class="remedy">
            <code>millrace why</code> lists {counted(stalls.length - MOST_CAUSES, "more cause")}.
          </p>
        )}
        {lateness.map(({ stage, source, text }) => (
          <p key={`${stage} ${source}`} class="advice">
            <span class="badge warn">Late records</span> {sentence(text)}
          </p>
        ))}
      </div>
    </section>
  );
}

/** A remedy puts the names of options between backticks. */
function withCode(text: string): (string | VNode)[] {
  return text.split(/`(\w+)`/).map((part, index) => (index % 2 === 0 ? part : <code key={index}>{part}</code>));
}

function verdictOf({ kind, isStall }: Cause): [word: string, tone: string] {
  if (isStall) return ["Stalled", "warn"];
  if (kind === "flowing") return ["Flowing", "good"];
  if (kind === "ended") return ["Ended", "good"];
  return [kind === "catching-up" ? "Catching up" : "Waiting", "info"];
}
