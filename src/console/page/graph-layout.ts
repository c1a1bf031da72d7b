import { type EdgeLabel, Graph, type GraphLabel, layout, type NodeLabel, type Point } from "@dagrejs/dagre";
import type { StageInput, StageOutline } from "../../vitals/vitals.js";
import { isSetAside } from "./stages.js";

export const CARD = { width: 208, height: 106 };
const LABEL = { width: 64, height: 32 };
const MARGIN = 8;
const ALIGNMENTS = ["UL", "UR", "DL", "DR"] as const;

export interface Edge {
  readonly input: StageInput;
  readonly to: string;
  /** In SVG's notation. */
  readonly path: string;
  readonly middle: Point;
}

export interface Drawing {
  readonly width: number;
  readonly height: number;
  /** Of each stage's card, in the stages' order. */
  readonly centres: readonly Point[];
  readonly edges: readonly Edge[];
}

/** Places stages from left to right, or else from top to bottom, in the most compact of the layout's alignments. */
export function drawStages(stages: readonly StageOutline[], isAcross: boolean): Drawing {
  const breadthOf = ({ width, height }: Drawing): number => (isAcross ? height : width);
  const drawings = ALIGNMENTS.map((align) => drawAligned(stages, isAcross, align));
  return drawings.sort((one, other) => breadthOf(one) - breadthOf(other))[0]!;
}

function drawAligned(stages: readonly StageOutline[], isAcross: boolean, align: GraphLabel["align"]): Drawing {
  const graph = new Graph<GraphLabel, NodeLabel, EdgeLabel>({ multigraph: true });
  graph.setGraph({
    rankdir: isAcross ? "LR" : "TB",
    align,
    nodesep: 14,
    ranksep: isAcross ? 48 : 32,
    marginx: MARGIN,
    marginy: MARGIN,
  });
  // By number, since the layout keeps its nodes as properties, and a stage may be called anything.
  const idOf = (stage: string): string => String(stages.findIndex(({ name }) => name === stage));
  const links = stages
    .flatMap(({ name, inputs }) => inputs.map((input) => ({ input, to: name })))
    .map((link, index) => ({ ...link, v: idOf(link.input.stage), w: idOf(link.to), name: String(index) }));
  for (const { name } of stages) graph.setNode(idOf(name), { ...CARD });
  for (const { v, w, name, input } of links) {
    graph.setEdge(v, w, { ...LABEL, labelpos: "c", weight: isSetAside(input.output) ? 1 : 4 }, name);
  }
  layout(graph);

  const centreOf = (id: string): Point => graph.node(id) as Point;
  const rim = (id: string, side: 1 | -1): Point => {
    const { x, y } = centreOf(id);
    return isAcross ? { x: x + (side * CARD.width) / 2, y } : { x, y: y + (side * CARD.height) / 2 };
  };
  const edges = links.map(({ v, w, name, input, to }): Edge => {
    const placed = graph.edge(v, w, name);
    const path = pathThrough([rim(v, 1), ...placed.points!.slice(1, -1), rim(w, -1)], isAcross);
    return { input, to, path, middle: placed as Point };
  });
  const { width = 0, height = 0 } = graph.graph();
  return { width, height, centres: stages.map(({ name }) => centreOf(idOf(name))), edges };
}

/** Curves that leave and reach each point along the direction of flow. */
function pathThrough(points: readonly Point[], isAcross: boolean): string {
  const curves = points.slice(1).map(({ x, y }, index) => {
    const from = points[index]!;
    const [midX, midY] = [(from.x + x) / 2, (from.y + y) / 2];
    return `C${isAcross ? [midX, from.y, midX, y] : [from.x, midY, x, midY]},${x},${y}`;
  });
  return `M${points[0]!.x},${points[0]!.y}${curves.join("")}`;
}
