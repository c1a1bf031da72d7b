import { taskKey } from "../engine/bolts/task-keys.js";
import type { Flow } from "../model/topology.js";
import { badValue } from "../operators/accessor.js";
import { slotOf } from "../state/slots.js";

/** Gives the index of a tuple's task. `key` is what `task.emit` was given as `{ task }`, or else empty. */
type Choice = (value: unknown, key: string) => number;

/** What a grouping comes to: for a bolt with so many tasks, a choice for each copy of a tuple. */
export type Route = (taskCount: number) => Choice[];

export const toEachInTurn: Route = (taskCount) => {
  let turn = -1;
  return [
    (): number => {
      turn = (turn + 1) % taskCount;
      return turn;
    },
  ];
};

export const toAll: Route = (taskCount) => Array.from({ length: taskCount }, (_, task) => () => task);

export const toFirst: Route = () => [(): number => 0];

/** Tasks keep state by their fields, so this choice is part of the stored format. */
export function byFields(fieldsOf: (value: unknown) => unknown): Route {
  return (taskCount) => [
    (value): number => {
      const fields = fieldsOf(value);
      return slotOf(Array.isArray(fields) ? fields.map(textOf).join("\0") : textOf(fields)) % taskCount;
    },
  ];
}

export function asDirected(taskOf: ((value: unknown, taskCount: number) => number) | undefined): Route {
  return (taskCount) => [
    (value, key): number => {
      const task = taskOf ? taskOf(value, taskCount) : key === "" ? undefined : Number(key);
      if (Number.isInteger(task) && task! >= 0 && task! < taskCount) return task!;
      const how = taskOf ? "return" : "emit with { task }, or give direct a function that returns,";
      throw badValue("the direct grouping", task, `${how} a task's index from 0 to ${taskCount - 1}`);
    },
  ];
}

/** The steps that give each tuple of a bolt's `input`th input the key of its task. */
export function stepsOf(route: Route, from: Flow, input: number, taskCount: number): Flow[] {
  const keys = Array.from<string | undefined>({ length: taskCount });
  return route(taskCount).map((choose) => ({
    kind: "keyBy",
    input: from,
    apply(value, key): string {
      const task = choose(value, key);
      keys[task] ??= taskKey({ task, input }, taskCount);
      return keys[task];
    },
  }));
}

function textOf(field: unknown): string {
  if (typeof field === "string") return field;
  if (field === null || (typeof field !== "object" && typeof field !== "function")) return String(field);
  throw badValue("the fields grouping", field, "return a string or a number, or an array of them");
}
