import { type BoltTask, inputs, type Tuple, topology } from "../../../src/topology/index.js";
import type { Event } from "../../model/workload.js";
import { RECORD_MARK } from "../monitor.js";
import { AROUND_EPOCH, type Family, type PipelineKind } from "../pipeline-kind.js";
import { sourceOf } from "../source.js";
import type { World } from "../world.js";

interface Piece {
  readonly id: number;
  readonly piece: number;
  readonly mark: string;
}

const PATIENT = { timeout: 2000, retries: Number.POSITIVE_INFINITY, retryDelay: 2, maxRetryDelay: 20 };

const pieceOf = (id: number, piece: number): Piece => ({ id, piece, mark: RECORD_MARK });
const piecesOf = ({ id }: Event): Piece[] => Array.from({ length: id % 3 }, (_, piece) => pieceOf(id, piece));
const aWhile = (world: World): Promise<void> => new Promise((resolve) => world.after(world.random.delay(2), resolve));

/** Splits, waits between its emits, and copies to every task. Where failures are replayed, it has some. */
function fanOut(guarantee: "at-least-once" | "at-most-once"): PipelineKind {
  return {
    shape: AROUND_EPOCH,
    assemble(workload, world) {
      const app = topology("simulated", { ...PATIENT, guarantee, minPending: 2, maxPending: 16 });
      const mayFail = (): void => {
        if (guarantee === "at-most-once" || !world.random.chance(0.03)) return;
        world.count("bolt fails");
        throw new Error("by chance");
      };
      const split = (task: BoltTask<Piece>) => ({
        async execute(event: Tuple<Event>) {
          for (const piece of piecesOf(event.value)) {
            await aWhile(world);
            mayFail();
            task.emit(event, piece);
          }
        },
      });
      const copy = (task: BoltTask<Piece & { task: number }>) => ({
        execute(piece: Tuple<Piece>) {
          mayFail();
          task.emit(piece, { ...piece.value, task: task.index });
        },
      });
      const events = app.spout("events", sourceOf({ stage: "events", workload }));
      const pieces = events.shuffle().bolt("split", split, { tasks: 3, concurrency: 2 });
      const copies = pieces.all().bolt("copy", copy, { tasks: 2 });
      const all = workload.arrivals.flatMap(({ value }) => piecesOf(value));
      const expected = { pieces: all, copies: all.flatMap((piece) => [0, 1].map((task) => ({ ...piece, task }))) };
      return [app, { outputs: { pieces, copies }, expected: () => expected }];
    },
  };
}

/** Both spouts read the same events. The join holds each tuple for its partner, and acknowledges the pair later. */
const twoSpouts: PipelineKind = {
  shape: AROUND_EPOCH,
  assemble(workload, world) {
    const app = topology("simulated", { ...PATIENT, minPending: 1000 });
    const sideOf = (stage: string) => app.spout(stage, sourceOf({ stage, workload })).fields(({ id }) => id);
    const join = (task: BoltTask<Piece>) => {
      const held = new Map<string, Tuple<Event>>();
      return {
        execute(tuple: Tuple<Event, "left" | "right">) {
          const { id } = tuple.value;
          held.set(`${tuple.input} ${id}`, tuple);
          // A side may be done while its partner's verdict is lost, so the partner's replay must still find it.
          const pair = [held.get(`left ${id}`), held.get(`right ${id}`)];
          if (pair.includes(undefined) && !task.state.get(id)) return;
          task.state.set(id, true);
          const anchors = pair.filter((side) => side !== undefined);
          for (const side of anchors) held.delete(`${side.input} ${id}`);
          task.emit(anchors, pieceOf(id, 0));
          for (const side of anchors) void aWhile(world).then(() => task.ack(side));
        },
      };
    };
    const pairs = inputs({ left: sideOf("left"), right: sideOf("right") }).bolt("join", join, {
      tasks: 3,
      ack: "manual",
    });
    const expected = { pairs: workload.arrivals.map(({ value }) => pieceOf(value.id, 0)) };
    return [app, { outputs: { pairs }, expected: () => expected }];
  },
};

export const TOPOLOGIES: Family = {
  "fan-out": fanOut("at-least-once"),
  "fan-out, at most once": fanOut("at-most-once"),
  "join of two spouts": twoSpouts,
};
