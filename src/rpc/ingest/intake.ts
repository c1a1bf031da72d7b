import type { Texts } from "../../formats/input/texts.js";
import type { Source } from "../../model/source.js";

/** A SendRequest, with its records as columns. */
export interface IngestRequest {
  readonly source: string;
  readonly producer: string;
  /** Of the first record; 0 when they are not numbered. */
  readonly sequence: number;
  readonly watermarkMs: number | undefined;
  /** Empty for a record that has none. These and `jsons` are UTF-8. */
  readonly ids: Texts;
  /** Empty for a record that has no value. */
  readonly jsons: Texts;
  /** May end early, where no later record has one. */
  readonly timestamps: readonly (number | undefined)[];
  readonly sizeBytes: number;
  /** In place of ids: the request counts once as a whole. The digest of its content tells a retry from a mistake. */
  readonly key?: { readonly name: string; readonly digest: string } | undefined;
}

export interface IngestAnswer {
  readonly accepted: number;
  readonly duplicates: number;
  readonly nextSequence: number;
}

/** Why a request was not taken. It names its status, so that a source need not load gRPC. */
export class Refusal extends Error {
  override readonly name = "Refusal";
  readonly status: "INVALID_ARGUMENT" | "RESOURCE_EXHAUSTED" | "FAILED_PRECONDITION" | "UNAVAILABLE";
  readonly problem: string;
  readonly record: number | undefined;

  constructor(status: Refusal["status"], problem: string, record?: number) {
    super(record === undefined ? problem : `record ${record}: ${problem}`);
    this.status = status;
    this.problem = problem;
    this.record = record;
  }
}

/** Requests of which no more are taken once one has been refused. */
export interface Series {
  isBroken: boolean;
}

/** The running end of a `grpcSource` or an `httpSource`. */
export interface Intake {
  /**
   * Queues a request behind those submitted before, and answers after its commit. It rejects with a `Refusal` if the
   * source stops first, or if it will not take the request, of which it then keeps nothing.
   */
  submit(request: IngestRequest, series?: Series): Promise<IngestAnswer>;
  /** Resolves when the queue is short enough for a stream to go on, or the source has stopped. */
  room(): Promise<void>;
}

export interface IngestSource<T> extends Source<T> {
  /** Undefined unless the source is open in this process. */
  intake(): Intake | undefined;
}
