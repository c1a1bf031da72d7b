import { type Consumer, EARLIEST, KafkaFailure, LATEST } from "./client.js";
import { type Lane, OffsetMissing } from "./lane.js";

const CHECK_EVERY_MS = 250;
/** A partition is no longer taken to be at its end when its broker has been this slow to say so. */
const DOUBT_AFTER_MS = 500;
/** About half a minute. */
const STALLED_CHECKS = 120;

/**
 * Asks the brokers about the partitions that are silent. To the client, one that is empty, one whose broker is away
 * and one whose offset is gone may all look alike, and only the first may become idle.
 */
export class Watch {
  readonly #consumer: Consumer;
  readonly #fetching: ReadonlyMap<string, Lane>;
  #isChecking = false;

  constructor(consumer: Consumer, fetching: ReadonlyMap<string, Lane>, signal: AbortSignal) {
    this.#consumer = consumer;
    this.#fetching = fetching;
    const timer = setInterval(() => void this.#checkQuietLanes(), CHECK_EVERY_MS).unref();
    signal.addEventListener("abort", () => clearInterval(timer));
  }

  /** No partition is at its end until a check has found it so. */
  doubt(lanes: Iterable<Lane> = this.#fetching.values()): void {
    for (const lane of lanes) lane.setAtEnd(false);
  }

  /** True if a lane has failed, as it does when its offset is gone. */
  async findsMissingOffset(): Promise<boolean> {
    const lanes = [...this.#fetching.values()];
    await this.#check(lanes);
    return lanes.some(({ failure }) => failure !== undefined);
  }

  async #checkQuietLanes(): Promise<void> {
    if (this.#isChecking) return;
    const quiet = [...this.#fetching.values()].filter((lane) => lane.wake && lane.quietChecks++ > 0);
    if (quiet.length === 0) return;
    this.#isChecking = true;
    const slow = setTimeout(() => this.doubt(quiet), DOUBT_AFTER_MS);
    await this.#check(quiet);
    clearTimeout(slow);
    this.#isChecking = false;
  }

  async #check(lanes: readonly Lane[]): Promise<void> {
    const places = lanes.map(({ place }) => place);
    const asked = lanes.map(({ next }) => next);
    try {
      const latest = await this.#consumer.offsetsAt(places, LATEST);
      const areAtEnd = latest.every((offset, index) => offset === asked[index]);
      const earliest = areAtEnd ? latest : await this.#consumer.offsetsAt(places, EARLIEST);
      lanes.forEach((lane, index) => {
        // An answer says nothing of a lane that has moved since the question.
        if (lane.next === asked[index]) judge(lane, earliest[index]!, latest[index]!);
      });
    } catch (failure) {
      for (const lane of lanes) lane.fail(failure);
    }
  }
}

function judge(lane: Lane, earliest: number, latest: number): void {
  if (lane.next < earliest || lane.next > latest) lane.fail(new OffsetMissing(lane.next, earliest, latest));
  else if (lane.next === latest) lane.quietChecks = 1;
  else if (lane.quietChecks > STALLED_CHECKS) lane.fail(new KafkaFailure("passing", "it has messages, but sends none"));
  lane.setAtEnd(lane.next === latest);
}
