import { millrace } from "../generated/stored.js";
import type { Span } from "../state/journal.js";
import { HEAD_KEY } from "../state/row-keys.js";
import type { RowChange, Store } from "../state/store.js";
import { NOT_STARTED, type Progress, progressFrom } from "../watermark/progress.js";
import type { SlotRange } from "./sharding.js";

/** The `ShardHead` of shard.proto, with plain numbers and nothing optional. The fields are explained there. */
export interface Head {
  readonly commit: number;
  readonly epoch: number;
  readonly layoutVersion: number;
  readonly journal: Span;
  readonly stages: readonly StageHead[];
  readonly outboxes: readonly OutboxHead[];
  readonly inboxes: readonly InboxHead[];
}

export interface StageHead {
  readonly name: string;
  readonly clock: number;
  readonly output: Progress;
  readonly received: number;
  readonly produced: Readonly<Record<string, number>>;
  readonly droppedTimers: number;
  readonly input: number;
  readonly tableChanges: number;
  readonly serialBase: number;
  readonly announced: number;
  readonly floors: readonly Floor[];
}

export interface Floor extends SlotRange {
  readonly input: number;
  readonly clock: number;
}

export interface OutboxHead {
  readonly name: string;
  readonly batches: Span;
  readonly sizeBytes: number;
}

export interface InboxHead {
  readonly channel: string;
  readonly nextSequence: number;
  readonly progress: Progress;
  readonly senderJob: string;
  readonly senderEpoch: number;
}

const { ShardHead } = millrace.stored.v1;

export function headRow(head: Head): RowChange {
  return { key: HEAD_KEY, value: ShardHead.encode(head as millrace.stored.v1.IShardHead).finish() };
}

/** A store that has never been committed to has an empty head. 64-bit fields decode as objects, hence `Number`. */
export function readHead(store: Pick<Store, "get">): Head {
  const head = ShardHead.decode(store.get(HEAD_KEY) ?? new Uint8Array());
  return {
    commit: Number(head.commit),
    epoch: Number(head.epoch),
    layoutVersion: Number(head.layoutVersion),
    journal: spanFrom(head.journal),
    stages: head.stages.map((stage) => ({
      name: stage.name!,
      clock: stage.clock!,
      output: progressFrom(stage.output),
      received: Number(stage.received),
      produced: Object.fromEntries(Object.entries(stage.produced!).map(([name, count]) => [name, Number(count)])),
      droppedTimers: Number(stage.droppedTimers),
      input: stage.input ?? NOT_STARTED,
      tableChanges: Number(stage.tableChanges),
      serialBase: Number(stage.serialBase),
      announced: stage.announced ?? NOT_STARTED,
      floors: stage.floors!.map(
        ({ firstSlot, endSlot, input, clock }) => ({ firstSlot, endSlot, input, clock }) as Floor,
      ),
    })),
    outboxes: head.outboxes.map((outbox) => ({
      name: outbox.name!,
      batches: spanFrom(outbox.batches),
      sizeBytes: Number(outbox.sizeBytes),
    })),
    inboxes: head.inboxes.map((inbox) => ({
      channel: inbox.channel!,
      nextSequence: Number(inbox.nextSequence),
      progress: progressFrom(inbox.progress),
      senderJob: inbox.senderJob!,
      senderEpoch: Number(inbox.senderEpoch),
    })),
  };
}

function spanFrom(span: millrace.stored.v1.ISpan | null | undefined): Span {
  return { first: Number(span?.first ?? 0), next: Number(span?.next ?? 0) };
}

export function stageHead(head: Pick<Head, "stages">, name: string): StageHead {
  const times = { input: NOT_STARTED, clock: NOT_STARTED, output: progressFrom(), announced: NOT_STARTED, floors: [] };
  const counts = { received: 0, produced: {}, droppedTimers: 0, tableChanges: 0, serialBase: 0 };
  return head.stages.find((stage) => stage.name === name) ?? { name, ...times, ...counts };
}

export function outboxHead(head: Head, name: string): OutboxHead {
  return head.outboxes.find((outbox) => outbox.name === name) ?? { name, batches: spanFrom(null), sizeBytes: 0 };
}

export function inboxHead(head: Head, channel: string): InboxHead {
  const fresh = { channel, nextSequence: 0, progress: progressFrom(), senderJob: "", senderEpoch: 0 };
  return head.inboxes.find((inbox) => inbox.channel === channel) ?? fresh;
}
