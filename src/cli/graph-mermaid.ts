import { planLayout } from "../engine/layout.js";
import { outlineOf } from "../engine/outline.js";
import { MAIN_OUTPUT, type Topology } from "../model/topology.js";
import type { StageInput, StageOutline } from "../vitals/vitals.js";

const SHAPES = { source: ["([", "])"], computation: ["[", "]"], sink: ["[(", ")]"] } as const;

/** Words, with one hyphen, underscore or space between them, mean nothing to Mermaid, nor to its HTML and Markdown. */
const MEANINGFUL = /[^\p{L}\p{N} _-]|(?<![\p{L}\p{N}])[ _-]|[ _-](?![\p{L}\p{N}])|(?<=direction) /gu;

export function mermaidOf(topology: Topology): string {
  const stages = outlineOf(topology, planLayout(topology, { shards: 1, isolate: false }));
  const ids = new Map(stages.map(({ name }, index) => [name, `s${index}`]));
  const box = ({ name, kind, type }: StageOutline): string => {
    const [open, close] = SHAPES[kind];
    return `${ids.get(name)}${open}"${asText(name)}${type && `<br>(${asText(type)})`}"${close}`;
  };
  const nodes = [...new Set(stages.map(({ node }) => node))];
  const group = (node: string, index: number): string[] => [
    `subgraph n${index}["${asText(node)}"]`,
    ...stages.filter((stage) => stage.node === node).map((stage) => `  ${box(stage)}`),
    "end",
  ];
  const edges = stages.flatMap(({ name, inputs }) =>
    inputs.map((input) => `${ids.get(input.stage)} ${arrow(input)} ${ids.get(name)}`),
  );
  const lines = [...(nodes.length > 1 ? nodes.flatMap(group) : stages.map(box)), ...edges];
  return `flowchart LR\n${lines.map((line) => `  ${line}\n`).join("")}`;
}

function arrow({ output, table }: StageInput): string {
  const words = [...(output === MAIN_OUTPUT ? [] : [output]), ...(table === undefined ? [] : [`table ${table}`])];
  return (table === undefined ? "-->" : "-.->") + (words.length > 0 ? `|"${words.map(asText).join(", ")}"|` : "");
}

/** Spells the rest as entity codes. So too the space after `direction`, which is a statement even between quotes. */
function asText(name: string): string {
  return name.replace(MEANINGFUL, (character) => `#${character.codePointAt(0)};`);
}
