import type { KeyedStream, Stream } from "../../src/pipeline/index.js";
import type { DueRecord } from "../model/batch-model.js";
import type { Event, WorkloadShape } from "../model/workload.js";
import type { Random } from "./random.js";

export type Row = Record<string, unknown>;

/** Streams to write, each to a sink of its own, and what the sinks must then hold. */
export interface Job {
  readonly outputs: Record<string, Stream<unknown>>;
  /** Where the input alone does not decide the answer, `written` says which of the right ones was chosen. */
  expected(written: Record<string, Row[]>): Record<string, readonly unknown[]>;
}

export interface PipelineKind {
  readonly shape: WorkloadShape;
  readonly idleMs?: number;
  build(events: KeyedStream<Event>, records: DueRecord[], random: Random): Job;
}

/** Kinds of pipeline, by their names. A seed draws one kind from one family. */
export type Family = Readonly<Record<string, PipelineKind>>;

export const AROUND_EPOCH: WorkloadShape = { startMs: -40, tickMs: 1 };
