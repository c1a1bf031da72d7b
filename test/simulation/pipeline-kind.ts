import type { Guarantee, ReplayPolicy } from "../../src/model/guarantee.js";
import type { Sink } from "../../src/model/sink.js";
import type { KeyedStream, Stream } from "../../src/pipeline/index.js";
import type { Pipeline } from "../../src/runtime/app.js";
import type { DueRecord } from "../model/batch-model.js";
import type { Event, Workload, WorkloadShape } from "../model/workload.js";
import type { Random } from "./random.js";
import type { World } from "./world.js";

export type Row = Record<string, unknown>;

/** Streams to write, each to a sink of its own, and what the sinks must then hold. */
export interface Job {
  readonly outputs: Record<string, { write(name: string, sink: Sink<unknown>): unknown }>;
  /** Where the input alone does not decide the answer, `written` says which of the right ones was chosen. */
  expected(written: Record<string, Row[]>): Record<string, readonly unknown[]>;
}

/** A job's input, and the records that it must come to. */
export interface Reading {
  readonly events: Stream<Event>;
  readonly records: DueRecord[];
  /** The sources' further streams, and what each must hold. */
  readonly aside?: Record<string, readonly [stream: Stream<unknown>, expected: readonly unknown[]]>;
}

export interface PipelineKind {
  readonly shape: WorkloadShape;
  readonly idleMs?: number;
  readonly guarantee?: Guarantee;
  /** Makes each message the root of a tree. */
  readonly replay?: ReplayPolicy | undefined;
  /** By default the workload is read as one source. */
  read?(app: Pipeline, workload: Workload, random: Random): Reading;
  build?(events: KeyedStream<Event>, records: DueRecord[], random: Random): Job;
  /** In place of `read` and `build`, for a topology. */
  assemble?(workload: Workload, world: World): [Pipeline, Job];
}

/** Kinds of pipeline, by their names. A seed draws one kind from one family. */
export type Family = Readonly<Record<string, PipelineKind>>;

export const AROUND_EPOCH: WorkloadShape = { startMs: -40, tickMs: 1 };
