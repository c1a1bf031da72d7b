import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { KeyDetails, StageVitals, Vitals } from "../../vitals/vitals.js";
import { count, sentence, timerTime } from "./format.js";
import { HotKeys } from "./hot-keys.js";
import { type Column, Panel, Scroller, Table } from "./panel.js";
import { type Reply, usePoll } from "./poll.js";
import { hasUsersKeys } from "./stages.js";

interface KeyPanelProps {
  readonly vitals: Vitals;
  /** The stage that is chosen in the graph. */
  readonly chosen: StageVitals;
  readonly isPaused: boolean;
}

/** A stage's hot keys, and any key's state and timers. */
export function KeyPanel({ vitals, chosen, isPaused }: KeyPanelProps): VNode {
  const computations = vitals.stages.filter((stage) => stage.kind === "computation" && hasUsersKeys(stage));
  // The menu overrules the graph, until another stage is chosen there.
  const [picked, pick] = useState<{ stage: string; over: string }>();
  const wanted = picked?.over === chosen.name ? picked.stage : chosen.name;
  const stage = computations.find(({ name }) => name === wanted) ?? computations.at(-1);
  const [typed, type] = useState("");
  const [key, setKey] = useState<string>();
  const [answer, setAnswer] = useState<{ path: string | undefined; reply: Reply<KeyDetails> }>();
  const path = stage && key !== undefined ? `api/key?${new URLSearchParams({ stage: stage.name, key })}` : undefined;
  const reply = answer?.path === path ? answer?.reply : undefined;
  usePoll<KeyDetails>(isPaused && reply ? undefined : path, (reply) => setAnswer({ path, reply }));

  if (!stage) {
    return (
      <Panel title="Keys">
        <p class="empty">No stage of this pipeline keeps state by key.</p>
      </Panel>
    );
  }
  const lookUp = (key: string): void => {
    type(key);
    setKey(key);
  };
  return (
    <Panel title="Keys" aside="The hottest, by their share of the records">
      <form
        class="lookup"
        onSubmit={(event) => {
          event.preventDefault();
          lookUp(typed);
        }}
      >
        <select
          aria-label="Stage"
          value={stage.name}
          onChange={(event) => pick({ stage: event.currentTarget.value, over: chosen.name })}
        >
          {computations.map(({ name }) => (
            <option key={name} value={name}>
              {name}
            </option>
          ))}
        </select>
        <input
          aria-label="Key"
          placeholder="Any key"
          spellcheck={false}
          autocapitalize="off"
          value={typed}
          onInput={(event) => type(event.currentTarget.value)}
        />
        <button type="submit">Look up</button>
      </form>
      <HotKeys key={stage.name} hotKeys={stage.hotKeys} chosen={key} choose={lookUp} />
      {!reply ? (
        <p class="empty">{key === undefined ? "Choose or type a key to see its state and timers." : "Asking…"}</p>
      ) : "problem" in reply ? (
        <p class="note bad">This key cannot be read. {sentence(reply.problem)}</p>
      ) : (
        <Details details={reply.value} nowMs={vitals.atMs} />
      )}
    </Panel>
  );
}

function Details({ details, nowMs }: { readonly details: KeyDetails; readonly nowMs: number }): VNode {
  const { key, shard, state, collections, timers, hasMoreTimers } = details;
  const columns: Column<KeyDetails["timers"][number]>[] = [
    ["Timer", ({ tag }) => tag, "data"],
    ["Clock", ({ domain }) => `${domain} time`],
    ["Fires at", ({ time }) => timerTime(time, nowMs), "figure"],
  ];
  return (
    <section class="key" aria-label="State and timers">
      <h3>
        State of <code>{key || '""'}</code> <span class="quiet">on shard {shard}</span>
      </h3>
      {state !== undefined && (
        <Scroller>
          <pre>{state}</pre>
        </Scroller>
      )}
      {state === undefined && collections.length === 0 && <p class="quiet">It has no state.</p>}
      {collections.map(({ name, kind, size, items }) => (
        <div key={`${kind} ${name}`}>
          <h3>
            <code>{name}</code>{" "}
            <span class="quiet">
              a {kind} of {count(size)}
              {size > items.length && `, the first ${items.length}`}
            </span>
          </h3>
          <Scroller>
            <pre>{items.join("\n")}</pre>
          </Scroller>
        </div>
      ))}
      <Table label="Timers" rows={timers} columns={columns} />
      {timers.length === 0 && <p class="quiet">It has no timers.</p>}
      {hasMoreTimers && <p class="quiet">These are its first {timers.length} timers.</p>}
    </section>
  );
}
