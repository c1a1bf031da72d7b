import { endsOfChannel } from "../engine/edges.js";
import { type Head, readHead } from "../engine/head.js";
import type { millrace } from "../generated/rpc.js";
import type { Settings } from "../model/settings.js";
import { generationOfChannel, readRestoration, type StoredRestoration } from "../state/restoration.js";
import type { Store } from "../state/store.js";

/** A state folder's part of a cut, as it is sent and stored. */
export type PackedFolder = millrace.stored.v1.IBackupFolder;

export interface CutFolder {
  /** The text of millrace.json. A restore puts it back as it is. */
  readonly manifestText: string;
  readonly manifest: CutManifest;
  readonly shards: readonly CutShard[];
}

/** As much of a manifest as a backup has to understand. */
interface CutManifest {
  readonly jobId: string;
  readonly pipeline: string;
  /** Absent for exactly-once. */
  readonly guarantee?: string;
  readonly shards: readonly string[];
  readonly stages: readonly {
    readonly name: string;
    readonly kind: string;
    readonly settings: Settings;
    readonly place: readonly string[];
  }[];
}

interface CutShard {
  readonly name: string;
  readonly head: Head;
  readonly restoration: StoredRestoration | undefined;
  generationOf(channel: string): string | undefined;
}

export function unpackFolder({ manifest, shards }: PackedFolder): CutFolder {
  return {
    manifestText: manifest!,
    manifest: JSON.parse(manifest!) as CutManifest,
    shards: shards!.map(({ name, head, restoration }) => ({
      name: name!,
      head: readHead(holding(head)),
      restoration: readRestoration(holding(restoration)),
      generationOf: (channel) => generationOfChannel(holding(restoration), channel),
    })),
  };
}

/** The workers of one supervisor share a state folder, and each knows only its own shards of it. */
export function mergeParts(parts: readonly PackedFolder[]): PackedFolder[] {
  return Array.from(new Set(parts.map(({ manifest }) => manifest)), (manifest) => ({
    manifest,
    shards: parts.filter((part) => part.manifest === manifest).flatMap(({ shards }) => shards!),
  }));
}

/** The shards of the whole job, which for a node that was started by hand are more than its own. */
export function jobShardsOf({ shards, stages }: CutManifest): string[] {
  return [...shards, ...stages.flatMap(({ place }) => place)];
}

export function channelsOf(shards: readonly CutShard[]): string[] {
  const names = shards.flatMap(({ head: { inboxes, outboxes } }) => [
    ...inboxes.map(({ channel }) => channel),
    // A sink's outbox is no channel, and a backlog has both of its ends in one commit.
    ...outboxes
      .map(({ name }) => name)
      .filter((name) => endsOfChannel(name)?.fromShard !== endsOfChannel(name)?.toShard),
  ]);
  return [...new Set(names)];
}

/** Stands for a store that is asked for just one row. */
function holding(row: Uint8Array | null | undefined): Pick<Store, "get"> {
  return { get: () => (row?.length ? row : undefined) };
}
