import {
  LEFT_UNWRITTEN,
  type SealedBatch,
  type Sink,
  type SinkBacklog,
  type SinkContext,
  type SinkWriter,
} from "../model/sink.js";

/** The awkward points in a batch's life. */
export const CRASH_POINTS = [
  "before our commit",
  "between our commit and the write",
  "between the destination's first commit and ours",
  "between the destination's last commit and ours",
] as const;
export type CrashPoint = (typeof CRASH_POINTS)[number];

export const CRASH = new Error("a planned crash");

/** Stands between the engine and a sink, to crash the job at a chosen point or to keep batches from the sink. */
export class SinkSaboteur<T> {
  fault: CrashPoint | "held" | undefined;
  readonly sink: Sink<T>;
  /** Acknowledgements that have been kept from the engine. */
  #withheld: (() => void)[] = [];

  /** The sink is made anew for each run, as a new process would. */
  constructor(makeSink: () => Sink<T>) {
    const { settings, encoder, carriesTime, lingers } = makeSink();
    const open: Sink<T>["open"] = async (context) => {
      this.#withheld = [];
      // No commit can hold a dead letter without the acknowledgements that came before it.
      const setAside: SinkContext["setAside"] = (records, remember) => {
        for (const acknowledge of this.#withheld.splice(0)) acknowledge();
        return context.setAside(records, remember);
      };
      return this.#watched(await makeSink().open({ ...context, setAside }));
    };
    this.sink = { settings, encoder, carriesTime, lingers, open };
  }

  #watched(writer: SinkWriter<T>): SinkWriter<T> {
    const replaced: Partial<SinkWriter<T>> = {
      seal: () => {
        const payload = writer.seal();
        if (payload && this.fault === "before our commit") throw CRASH;
        return payload;
      },
      write: (batches, backlog) => this.#write(writer, batches, backlog),
    };
    return new Proxy(writer, {
      get(_, name: keyof SinkWriter<T>): unknown {
        const member = replaced[name] ?? writer[name];
        return typeof member === "function" ? member.bind(writer) : member;
      },
    });
  }

  async #write(writer: SinkWriter<T>, batches: readonly SealedBatch[], backlog: SinkBacklog): Promise<void> {
    const crash = (): never => {
      throw CRASH;
    };
    switch (this.fault) {
      case "held":
        throw LEFT_UNWRITTEN;
      case "between our commit and the write":
        return crash();
      case "between the destination's first commit and ours": {
        const rest = batches.slice(1);
        const take = (): SealedBatch | undefined => rest.shift() ?? backlog.take();
        return writer.write(batches.slice(0, 1), { take, acknowledge: crash }).then(crash);
      }
      case "between the destination's last commit and ours": {
        const acknowledge: SinkBacklog["acknowledge"] = (written) =>
          this.#withheld.push(() => backlog.acknowledge(written));
        return writer.write(batches, { take: backlog.take, acknowledge }).then(crash);
      }
      default:
        return writer.write(batches, backlog);
    }
  }
}
