/** All that the connectors ask of Kafka. Its calls fail with a `KafkaFailure`, or with a `MillraceError` that is final. */
export interface KafkaClient {
  /** Reads committed messages only, and joins no group. `onMirrorFailure` hears of offsets that `group` did not take. */
  consumer(topic: string, group: string | undefined, onMirrorFailure: (reason: string) => void): Promise<Consumer>;
  /** Fences every earlier producer with this id. The transaction that one left open is decided when this resolves. */
  producer(topic: string, transactionalId: string): Promise<Producer>;
}

export interface Place {
  readonly topic: string;
  readonly partition: number;
}

export interface PlaceOffset extends Place {
  readonly offset: number;
}

export interface IncomingMessage extends PlaceOffset {
  /** Negative if it has none. */
  readonly timestamp: number;
  readonly key: Buffer | null;
  /** Null in a tombstone. */
  readonly value: Buffer | null;
  /** One object for each header, since a name may repeat. */
  readonly headers?: readonly Readonly<Record<string, Buffer>>[];
}

/** The times that stand for a partition's two ends. The latest stops short of a transaction that is open. */
export const EARLIEST = -2;
export const LATEST = -1;

export interface Consumer {
  /** 0 for a topic that does not exist. */
  partitionCount(topic: string): Promise<number>;
  /** For each place, the first offset at or after a time. Negative if there is none. */
  offsetsAt(places: readonly Place[], timeMs: number): Promise<number[]>;
  /** `start` and `stop` must not be called during `consume`. */
  start(from: PlaceOffset): void;
  /** Drops what has been fetched ahead. */
  stop(place: Place): void;
  /** What has been fetched, without waiting. A partition that cannot be fetched may just fall silent. */
  consume(maxMessages: number): Promise<Consumed>;
  /** Commits to the group in the background. */
  mirror(offsets: readonly PlaceOffset[]): void;
  close(): Promise<void>;
}

export interface Consumed {
  /** In order within a partition. Offsets skip what was compacted or aborted, and transactions' markers. */
  readonly messages: readonly IncomingMessage[];
  /** The partitions that were read to their end, and where that was. Each end is told once. */
  readonly ends: readonly PlaceOffset[];
  /** A connection has failed since the last call. The client makes another by itself. */
  readonly wasDisturbed: boolean;
}

export interface OutgoingMessage {
  readonly key: Buffer | null;
  readonly value: Buffer | null;
  /** Undefined is the time of writing. */
  readonly timestamp: number | undefined;
  readonly headers: readonly Readonly<Record<string, string | Buffer>>[];
}

/** The offset that the group named like the transactional id holds for the topic's first partition. */
export interface Mark {
  readonly offset: number;
  readonly metadata: string;
}

export interface Producer {
  /** 0 if the topic does not exist. */
  partitionCount(): Promise<number>;
  /** Undefined if there has been none, or it has expired. */
  readMark(): Promise<Mark | undefined>;
  /** Commits the messages and the mark, or neither. A failure does not tell which, and leaves the producer useless. */
  transact(messages: Iterable<OutgoingMessage>, mark: Mark): Promise<void>;
  close(): Promise<void>;
}

/**
 * `"passing"`: another try may work. `"denied"`: the login, the certificate or the permissions are wrong.
 * `"refused"`: the topic does not take a message. `"position"`: a partition lacks the offset that was asked for.
 */
export type FailureKind = "passing" | "denied" | "refused" | "position";

/** Its message holds no secret. */
export class KafkaFailure extends Error {
  readonly kind: FailureKind;

  constructor(kind: FailureKind, message: string) {
    super(message);
    this.kind = kind;
  }
}
