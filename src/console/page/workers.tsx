import type { VNode } from "preact";
import { sumOf } from "../../model/sums.js";
import { counted } from "../../model/wording.js";
import type { ShardVitals, WorkerVitals } from "../../vitals/vitals.js";
import { bytes, count, duration, instant, percent, rate, sentence, UNKNOWN } from "./format.js";
import { type Picture, rateOf } from "./history.js";
import { type Column, Panel, Table } from "./panel.js";
import { hasUsersKeys } from "./stages.js";

export function Workers({ picture }: { readonly picture: Picture }): VNode {
  const { workers, atMs } = picture.vitals;
  const cpuOf = ({ name, process }: WorkerVitals): string => {
    const cpuMsPerSecond = process && rateOf(picture, (step) => step.cpuMsByWorker.get(name));
    return percent(cpuMsPerSecond && cpuMsPerSecond / 1000);
  };
  const columns: Column<WorkerVitals>[] = [
    ["Worker", ({ name }) => name],
    ["State", ({ isUp }) => <UpOrDown isUp={isUp} />],
    ["Process", ({ process }) => process?.pid ?? UNKNOWN, "figure"],
    ["Up for", ({ process }) => duration(process && atMs - process.startedAtMs), "figure"],
    ["CPU", cpuOf, "figure"],
    ["Memory", ({ process }) => (process ? bytes(process.residentBytes) : UNKNOWN), "figure"],
    ["Restarts", ({ restarts }) => restarts ?? UNKNOWN, "figure"],
  ];
  const notes = workers.flatMap(({ name, problem, lastDeath }) => {
    if (problem !== undefined) return `"${name}" is down: ${problem}`;
    return lastDeath ? `"${name}" last died at ${instant(lastDeath.sinceMs, atMs)}: it ${lastDeath.message}` : [];
  });
  return (
    <Panel title="Workers" aside={counted(workers.length, "worker")}>
      <Table label="Workers" rows={workers} columns={columns} empty="No worker is known." />
      {notes.map((note) => (
        <p key={note} class="note">
          {sentence(note)}
        </p>
      ))}
    </Panel>
  );
}

export function Shards({ picture }: { readonly picture: Picture }): VNode {
  const { shards, workers, stages } = picture.vitals;
  const hotKeys = stages
    .filter(hasUsersKeys)
    .flatMap((stage) => stage.hotKeys)
    .sort((one, other) => other.share - one.share);
  const hottestOf = ({ name }: ShardVitals): VNode | string => {
    const hot = hotKeys.find(({ shard }) => shard === name);
    if (!hot) return UNKNOWN;
    return (
      <>
        <code class="clipped" title={hot.key}>
          {hot.key || '""'}
        </code>{" "}
        {percent(hot.share)}
      </>
    );
  };
  const backlogOf = (shard: ShardVitals): string =>
    shard.isUp ? bytes(sumOf(shard.stages, ({ backlogBytes }) => backlogBytes)) : UNKNOWN;
  const columns: Column<ShardVitals>[] = [
    ["Shard", ({ name }) => name],
    ["State", ({ isUp }) => <UpOrDown isUp={isUp} />],
    ["Worker", ({ name }) => workers.find((worker) => worker.shards.includes(name))?.name ?? UNKNOWN],
    ["Hottest key", hottestOf],
    ["Starts", (shard) => (shard.isUp ? count(shard.epoch) : UNKNOWN), "figure"],
    ["Commits", ({ name }) => rate(rateOf(picture, (step) => step.commitsByShard.get(name))), "figure"],
    ["Backlog", backlogOf, "figure"],
  ];
  return (
    <Panel title="Shards" aside={counted(shards.length, "shard")}>
      <Table label="Shards" rows={shards} columns={columns} />
    </Panel>
  );
}

function UpOrDown({ isUp }: { readonly isUp: boolean }): VNode {
  return <span class={`dot ${isUp ? "good" : "bad"}`}>{isUp ? "up" : "down"}</span>;
}
