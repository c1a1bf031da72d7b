import type { Point } from "@dagrejs/dagre";
import type { VNode } from "preact";
import { useMemo, useRef } from "preact/hooks";
import type { Cause } from "../../vitals/explanation.js";
import type { StageVitals } from "../../vitals/vitals.js";
import { useWidth } from "./element-width.js";
import { bytes, duration, percent, rate } from "./format.js";
import { CARD, drawStages, type Edge } from "./graph-layout.js";
import { backpressureOf, type Picture, rateOf } from "./history.js";
import { Bar, Panel } from "./panel.js";
import { isSetAside, lagMsOf, roleOf } from "./stages.js";

/** Text that is any smaller is hard to read, so the graph scrolls instead. */
const SMALLEST_SCALE = 0.72;
const ACROSS_FROM_PX = 680;

interface GraphProps {
  readonly picture: Picture;
  readonly stalls: readonly Cause[];
  readonly chosen: string;
  choose(stage: string): void;
}

export function Graph({ picture, stalls, chosen, choose }: GraphProps): VNode {
  const { stages } = picture.vitals;
  const frame = useRef<HTMLDivElement>(null);
  const room = useWidth(frame);
  const isAcross = room >= ACROSS_FROM_PX;
  const shape = JSON.stringify(stages.map(({ name, inputs }) => [name, inputs]));
  const { width, height, centres, edges } = useMemo(() => drawStages(stages, isAcross), [shape, isAcross]);
  const scale = Math.max(SMALLEST_SCALE, Math.min(1, (room - 1) / width));
  const flowOf = ({ input }: Edge): number | undefined =>
    rateOf(picture, (step) => step.stages.get(input.stage)?.produced.get(input.output));
  const lookOf = (edge: Edge): string =>
    stalls.some(({ path }) => path.includes(edge.to) && path.includes(edge.input.stage))
      ? "held"
      : flowOf(edge)
        ? "flowing"
        : "";

  return (
    <Panel title="Stages" aside="Choose one for its details, below">
      <div class="graph" ref={frame}>
        <div class="drawing" style={{ width: `${width}px`, height: `${height}px`, zoom: scale }}>
          <svg width={width} height={height} aria-hidden="true">
            <marker id="arrow" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="5" markerHeight="5" orient="auto">
              <path d="M0 0 8 4 0 8z" />
            </marker>
            {edges.map((edge, index) => (
              <path
                key={index}
                d={edge.path}
                class={`edge ${lookOf(edge)} ${isSetAside(edge.input.output) ? "aside" : ""}`}
              />
            ))}
          </svg>
          {edges.map((edge, index) => (
            <span key={index} class="edge-label" style={placeAt(edge.middle)}>
              {edge.input.output !== "main" && <span>{edge.input.output}</span>}
              {edge.input.table !== undefined && <span>{edge.input.table}</span>}
              {rate(flowOf(edge))}
            </span>
          ))}
          {stages.map((stage, index) => {
            const isCause = stalls.some((cause) => cause.stage === stage.name);
            return (
              <button
                key={stage.name}
                type="button"
                class={`stage ${isCause ? "warn" : ""}`}
                style={{ ...placeAt(centres[index]!), width: `${CARD.width}px`, height: `${CARD.height}px` }}
                aria-pressed={stage.name === chosen}
                onClick={() => choose(stage.name)}
              >
                <Card picture={picture} stage={stage} isCause={isCause} />
              </button>
            );
          })}
        </div>
      </div>
    </Panel>
  );
}

interface CardProps {
  readonly picture: Picture;
  readonly stage: StageVitals;
  readonly isCause: boolean;
}

function Card({ picture, stage, isCause }: CardProps): VNode {
  const backpressure = backpressureOf(picture, stage.name);
  const trouble = stage.isPartial ? "shard down" : isCause ? "stalls here" : stage.isBlocked ? "blocked" : undefined;
  const figures = [
    ["rate", rate(rateOf(picture, (step) => step.stages.get(stage.name)?.received))],
    ["lag", duration(lagMsOf(picture.vitals, [stage]))],
    ["backlog", bytes(stage.backlogBytes)],
  ];
  return (
    <>
      <span class="stage-head">
        <strong title={stage.name}>{stage.name}</strong>{" "}
        {trouble ? (
          <span class={`badge ${stage.isPartial ? "bad" : "warn"}`}>{trouble}</span>
        ) : (
          <small>{stage.isIdle ? "idle" : roleOf(stage)}</small>
        )}
      </span>
      <span class="stage-figures">
        {figures.map(([name, figure]) => (
          <span key={name}>
            <small>{name}</small> {figure}{" "}
          </span>
        ))}
      </span>
      <small class="stage-pressure">
        backpressure <Bar fraction={backpressure} /> {percent(backpressure)}
      </small>
    </>
  );
}

function placeAt({ x, y }: Point): { left: string; top: string } {
  return { left: `${x}px`, top: `${y}px` };
}
