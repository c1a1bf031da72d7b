import type { BoltTask, TaskState } from "../../model/bolt.js";
import type { MapState } from "../../model/keyed-state.js";
import { DEAD_LETTERS_OUTPUT } from "../../model/topology.js";
import { copyValue } from "../../state/codec/plain-data.js";
import type { KeyScope } from "../../state/key-scope.js";
import type { StageOutputs } from "../stage-outputs.js";
import { type Collector, checkedTuple } from "./collector.js";
import { taskKey } from "./task-keys.js";

/** What all of a bolt's tasks on one shard act on. */
export interface TaskSurroundings {
  readonly count: number;
  readonly collector: Collector;
  readonly outputs: StageOutputs;
  readonly scope: KeyScope;
  /** The map of whichever key `scope` has entered. */
  readonly map: MapState<string | number, unknown>;
  readonly signal: AbortSignal;
}

/** The `task` that a bolt is given. Its functions need no `this`, so they can be taken apart and passed on. */
export function taskHandle(index: number, around: TaskSurroundings): BoltTask<unknown, Record<string, unknown>> {
  const { count, collector, outputs, signal } = around;
  return {
    index,
    count,
    signal,
    state: stateOf(index, around),
    emit: (anchors, value, options) => collector.emit(outputs.main, anchors, value, options),
    emitTo(stream, anchors, value, options): void {
      collector.emit(outputs.named(checkedStream(stream)), anchors, value, options);
    },
    ack: (tuple) => collector.ack(checkedTuple(tuple, "write task.ack(tuple)")),
    fail(tuple, reason = "task.fail was called"): void {
      collector.fail(checkedTuple(tuple, "write task.fail(tuple, reason)"), reason, "failed");
    },
  };
}

function checkedStream(stream: unknown): string {
  if (typeof stream === "string" && stream !== "" && stream !== DEAD_LETTERS_OUTPUT) return stream;
  throw new TypeError(
    `emitTo takes a stream's name first, and not "${DEAD_LETTERS_OUTPUT}": emitTo("big", tuple, value)`,
  );
}

/** It is the map of the task's key, so it moves with the task, and may be larger than memory. */
function stateOf(task: number, { count, collector, scope, map, signal }: TaskSurroundings): TaskState {
  let ownKey: string | undefined;
  const within = <T>(use: () => T): T => {
    signal.throwIfAborted();
    ownKey ??= taskKey({ task, input: 0 }, count);
    scope.enter(ownKey);
    try {
      return use();
    } finally {
      scope.leave();
    }
  };
  return {
    get: <V>(key: string | number) => within(() => copyValue(map.get(key))) as V | undefined,
    set(key, value): void {
      // Copied first, so that what cannot be stored is refused before anything has changed.
      const copy = copyValue(value);
      within(() => (copy === undefined ? map.delete(key) : map.set(key, copy)));
      collector.wake();
    },
    delete(key): void {
      within(() => map.delete(key));
      collector.wake();
    },
  };
}
