import { setTimeout as sleep } from "node:timers/promises";
import { shardsAt } from "../../src/rpc/shards/client.js";
import type { MoveRequest, ShardControl, ShardPlace } from "../../src/rpc/shards/control.js";

const RETRY_MS = 100;
/** One lap of shard counts. A step of one is a split or a merge, which leaves the other shards as bystanders. */
const LAP = [4, 2, 3, 2, 1];

/** Takes a job from 1 to 4 to 2 shards and back again, over and over, whatever becomes of its processes. */
export class Mover {
  /** Steps of the lap that are done. */
  moves: number;
  readonly #doors: readonly ShardControl[];
  readonly #ended: Promise<void>;
  #isEnding = false;

  /** It asks at each address in turn, and begins after `moves` steps. */
  constructor(addresses: readonly string[], token: string, moves = 0) {
    this.moves = moves;
    this.#doors = addresses.map((address) => shardsAt(address, { token }));
    this.#ended = this.#keepMoving();
  }

  stop(): Promise<void> {
    this.#isEnding = true;
    return this.#ended;
  }

  async #keepMoving(): Promise<void> {
    for (let turn = 0; !this.#isEnding; turn++) {
      const control = this.#doors[turn % this.#doors.length]!;
      const count = LAP[this.moves % LAP.length]!;
      try {
        const { shards } = await control.list();
        if (shards.length === count) this.moves++;
        else await control.move(stepTo(count, shards));
      } catch {
        // A fault has struck. If moves never work again, the trial runs out of patience.
        await sleep(RETRY_MS);
      }
    }
  }
}

function stepTo(count: number, [first, second, ...others]: readonly ShardPlace[]): MoveRequest {
  if (count === 3) return { kind: "split", shard: first!.name, atSlot: 1000 };
  if (others.length === 1) return { kind: "merge", shard: second!.name, neighbour: others[0]!.name };
  return { kind: "scale", count };
}
