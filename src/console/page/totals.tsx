import type { VNode } from "preact";
import { sumOf } from "../../model/sums.js";
import { counted } from "../../model/wording.js";
import type { StageVitals } from "../../vitals/vitals.js";
import { count, duration, rate } from "./format.js";
import { type Picture, producedIn, rateOf, receivedIn, type Step } from "./history.js";
import { isLive, lagMsOf, resultSinksOf, sourcesOf } from "./stages.js";

type Total = readonly [name: string, figure: string, note: string];

export function Totals({ picture }: { readonly picture: Picture }): VNode {
  const { vitals } = picture;
  const { stages, workers } = vitals;
  const [sources, sinks] = [sourcesOf(vitals), resultSinksOf(vitals)];
  const total = (
    name: string,
    of: readonly StageVitals[],
    field: "received" | "late" | "rejected",
    growthIn: (step: Step) => number,
  ): Total => {
    const figure = count(sumOf(of, (stage) => stage[field]));
    return [name, of.some(({ isPartial }) => isPartial) ? `≥ ${figure}` : figure, rate(rateOf(picture, growthIn))];
  };
  const restarts = workers.flatMap((worker) => worker.restarts ?? []);
  const ofWorkers =
    restarts.length > 0 ? counted(sumOf(restarts, Number), "restart") : counted(vitals.shards.length, "shard");
  const totals: Total[] = [
    total("Records in", sources, "received", (step) => receivedIn(step, sources)),
    total("Results out", sinks, "received", (step) => receivedIn(step, sinks)),
    total("Late", stages, "late", (step) => producedIn(step, "late")),
    total("Rejected", stages, "rejected", (step) => producedIn(step, "rejects")),
    ["Watermark lag", duration(lagMsOf(vitals, stages)), `behind the ${isLive(vitals) ? "clock" : "newest record"}`],
    ["Workers up", `${workers.filter(({ isUp }) => isUp).length} of ${workers.length}`, ofWorkers],
  ];
  return (
    <section aria-label="Totals">
      <dl class="totals">
        {totals.map(([name, figure, note]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd class="big">{figure}</dd>
            <dd class="quiet">{note}</dd>
          </div>
        ))}
      </dl>
    </section>
  );
}
