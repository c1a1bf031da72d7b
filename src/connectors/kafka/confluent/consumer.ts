import type { Consumed, Consumer, IncomingMessage, Place, PlaceOffset } from "../client.js";
import type { NativeConsumer } from "./binding.js";
import { CALL_TIMEOUT_MS, CODES, type Connection, type NativeFailure } from "./connection.js";

export class ConfluentConsumer implements Consumer {
  readonly #connection: Connection<NativeConsumer>;
  readonly #native: NativeConsumer;
  #ends: PlaceOffset[] = [];
  #wasDisturbed = false;

  constructor(connection: Connection<NativeConsumer>, onMirrorFailure: (reason: string) => void) {
    this.#connection = connection;
    this.#native = connection.native;
    this.#native.setDefaultConsumeTimeout(0);
    this.#native.on("partition.eof", (end) => this.#ends.push(end));
    this.#native.on("event.error", () => (this.#wasDisturbed = true));
    this.#native.on("offset.commit", (error) => error && onMirrorFailure(connection.failure(error).message));
  }

  partitionCount(topic: string): Promise<number> {
    return this.#connection.partitionCount(topic);
  }

  async offsetsAt(places: readonly Place[], timeMs: number): Promise<number[]> {
    const times = places.map(({ topic, partition }) => ({ topic, partition, offset: timeMs }));
    const found = await this.#connection.call<(PlaceOffset | Error)[]>((done) =>
      this.#native.offsetsForTimes(times, CALL_TIMEOUT_MS, done),
    );
    return found.map((answer) => {
      if (answer instanceof Error || !("offset" in answer)) throw this.#connection.failure(answer);
      return answer.offset;
    });
  }

  // Not `pause` and `resume`: they lose the news of a partition's end along with what was fetched ahead.
  start(from: PlaceOffset): void {
    this.#native.incrementalAssign([from]);
  }

  stop(place: Place): void {
    this.#native.incrementalUnassign([place]);
  }

  async consume(maxMessages: number): Promise<Consumed> {
    const messages = await this.#connection
      .callAtOnce<IncomingMessage[]>((done) => this.#native.consume(maxMessages, done))
      .catch((failure: NativeFailure) => {
        // Reading needs no group.
        if (failure.code === CODES.groupDenied) return [];
        throw failure;
      });
    const consumed = { messages, ends: this.#ends, wasDisturbed: this.#wasDisturbed };
    this.#ends = [];
    this.#wasDisturbed = false;
    return consumed;
  }

  mirror(offsets: readonly PlaceOffset[]): void {
    this.#native.commit(offsets);
  }

  close(): Promise<void> {
    return this.#connection.close((done) => this.#native.disconnect(done));
  }
}
