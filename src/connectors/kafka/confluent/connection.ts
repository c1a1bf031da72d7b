import type { MillraceError } from "../../../model/errors.js";
import type { Secrets } from "../../kit/secrets.js";
import { type FailureKind, KafkaFailure } from "../client.js";
import type { Callback, Metadata, NativeClient, NativeError } from "./binding.js";

/** How long one call may hold a thread, and so how long closing may take. */
export const CALL_TIMEOUT_MS = 5000;

/** Negative codes are librdkafka's own; the rest are the protocol's. */
export const CODES = { timedOut: -185, state: -172, groupDenied: 30 };
const KINDS: Readonly<Record<Exclude<FailureKind, "passing">, readonly number[]>> = {
  // Login, unsupported feature; topic, group, cluster; SASL mechanism, old broker, transaction timeout, id, login.
  denied: [-169, -165, 29, 30, 31, 33, 35, 50, 53, 58],
  // Too large a message or batch, topic name, timestamp, compression, invalid record.
  refused: [10, 18, 17, 32, 76, 87],
  // No automatic reset, log truncated, offset out of range.
  position: [-140, -139, 1],
};
/** A call knows only that no broker could be reached; why is in the log. "Local: " is a login that was cut short. */
const LOGGED_DENIAL =
  /(SASL authentication error|mechanism handshake failed)(?!.*Local: )|certificate verify failed|alert (bad|unknown) c|alert certificate/i;

/**
 * A call waits on a thread of Node's pool, which has four and also syncs the state. So that brokers that are away
 * cannot stop the commits, calls take turns at two.
 */
const lanes = { free: 2, waiting: [] as (() => void)[] };

async function inLane<T>(work: () => Promise<T>): Promise<T> {
  if (lanes.free > 0) lanes.free--;
  else await new Promise<void>((resolve) => lanes.waiting.push(resolve));
  try {
    return await work();
  } finally {
    const next = lanes.waiting.shift();
    if (next) next();
    else lanes.free++;
  }
}

/** A failure with librdkafka's account of it. */
export class NativeFailure extends KafkaFailure {
  readonly code: number | undefined;
  /** The same call may be made again, and goes on where it stopped. */
  readonly isResumable: boolean;

  constructor(kind: FailureKind, message: string, { code, isRetriable = false }: NativeError) {
    super(kind, message);
    this.code = code;
    this.isResumable = isRetriable;
  }
}

/** One native client: its calls as promises, and its errors sorted by what can be done about them. */
export class Connection<Native extends NativeClient> {
  readonly native: Native;
  readonly #secrets: Secrets;
  readonly #calls = new Set<Promise<unknown>>();
  #isClosed = false;
  #loggedFailure: string | undefined;

  constructor(create: () => Native, secrets: Secrets) {
    this.#secrets = secrets;
    try {
      this.native = create();
    } catch (cause) {
      throw this.#misconfigured(cause);
    }
    this.native.on("event.log", ({ fac, message }) => {
      if (fac === "FAIL") this.#loggedFailure = message.replace(/^\[thrd:.*?\]: /, "");
    });
  }

  async open(topic: string): Promise<void> {
    let refusal: string | undefined;
    await this.call<Metadata>((done) =>
      this.native.connect({ topic, allTopics: false, timeout: CALL_TIMEOUT_MS }, (error, metadata) => {
        refusal = error ? settingsFault(error) : undefined;
        done(error, metadata);
      }),
    ).catch((failure: unknown) => {
      throw refusal === undefined ? failure : this.#misconfigured(refusal);
    });
  }

  async partitionCount(topic: string): Promise<number> {
    const { topics } = await this.call<Metadata>((done) =>
      this.native.getMetadata({ topic, allTopics: false, timeout: CALL_TIMEOUT_MS }, done),
    );
    return topics.find(({ name }) => name === topic)?.partitions.length ?? 0;
  }

  /** For a call that waits for a broker. */
  async call<T = void>(start: (done: Callback<T>) => void): Promise<T> {
    const result = await inLane(() => this.callAtOnce(start));
    this.#loggedFailure = undefined;
    return result;
  }

  callAtOnce<T = void>(start: (done: Callback<T>) => void): Promise<T> {
    const call = new Promise<T>((resolve, reject) => {
      if (this.#isClosed) throw new Error("the connection is closed");
      start((error, result) => (error ? reject(error) : resolve(result)));
    })
      .catch((error: NativeError) => Promise.reject(this.failure(error)))
      .finally(() => this.#calls.delete(call));
    this.#calls.add(call);
    return call;
  }

  failure(error: NativeError): NativeFailure {
    const logged = this.#loggedFailure;
    const [known] = Object.entries(KINDS).find(([, codes]) => codes.includes(error.code ?? 0)) ?? [];
    const kind = (known as FailureKind | undefined) ?? (LOGGED_DENIAL.test(logged ?? "") ? "denied" : "passing");
    return new NativeFailure(kind, this.#secrets.mask((known ? undefined : logged) ?? error.message), error);
  }

  /** Waits for the calls under way, some of which would go on using the client after it has been freed. */
  async close(disconnect: (done: () => void) => void): Promise<void> {
    if (this.#isClosed) return;
    this.#isClosed = true;
    await Promise.allSettled(this.#calls);
    if (this.native.isConnected()) await new Promise<void>((resolve) => disconnect(resolve));
  }

  #misconfigured(cause: unknown): MillraceError {
    return this.#secrets.error("FIX_USAGE", "the Kafka client refuses its settings", cause);
  }
}

/** Some settings are checked only as the client connects. */
function settingsFault({ code, origin = "local", message }: NativeError): string | undefined {
  if (origin === "unknown" || code === CODES.state) return message;
  return origin === "local" || origin === "kafka" ? undefined : `${origin}: ${message}`;
}
