import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { RecentRecord } from "../../vitals/shard-vitals.js";
import type { Vitals } from "../../vitals/vitals.js";
import { instant } from "./format.js";
import { type Column, Panel, Table } from "./panel.js";
import { hasUsersKeys, isSetAside, resultSinksOf } from "./stages.js";

const MOST_ROWS = 20;
const KINDS = [
  { name: "Results", output: undefined, empty: "No result yet in this run." },
  { name: "Late", output: "late", empty: "No record has been late in this run." },
  { name: "Rejected", output: "rejects", empty: "No record has been rejected in this run." },
  { name: "Dead letters", output: "deadLetters", empty: "No dead letter in this run." },
] as const;

interface Row extends RecentRecord {
  readonly stage: string;
}

export function Records({ vitals }: { readonly vitals: Vitals }): VNode {
  const [kind, setKind] = useState<(typeof KINDS)[number]>(KINDS[0]);
  const written = resultSinksOf(vitals).flatMap(({ inputs }) => inputs.filter(({ output }) => !isSetAside(output)));
  const isResult = (row: Row): boolean =>
    written.some(({ stage, output }) => stage === row.stage && output === row.output);
  const rows = vitals.stages
    .flatMap((stage) =>
      stage.recent.map((record) => ({ ...record, stage: stage.name, key: hasUsersKeys(stage) ? record.key : "" })),
    )
    .filter((row) => (kind.output === undefined ? isResult(row) : row.output === kind.output))
    .sort((one, other) => other.atMs - one.atMs);
  const columns: Column<Row>[] = [
    ["Event time", ({ timestamp }) => instant(timestamp, vitals.atMs)],
    ["Stage", ({ stage }) => stage],
    ["Key", ({ key }) => key, "data"],
    ["Record", ({ text }) => text, "data"],
  ];
  const switcher = (
    <div class="switcher">
      {KINDS.map((one) => (
        <button key={one.name} type="button" aria-pressed={one === kind} onClick={() => setKind(one)}>
          {one.name}
        </button>
      ))}
    </div>
  );
  return (
    <Panel title="Recent records" aside={switcher}>
      <div class="records">
        <Table label={kind.name} rows={rows.slice(0, MOST_ROWS)} columns={columns} empty={kind.empty} />
      </div>
    </Panel>
  );
}
