import { quoted, quotedList } from "../../formats/input/fault.js";
import { MillraceError } from "../../model/errors.js";
import type { Share } from "../../model/source.js";
import { slotOf } from "../../state/slots.js";
import type { MessagePlan } from "./source-options.js";
import { ConnectorPartition, type StoredPlace } from "./source-partition.js";
import type { Supply } from "./source-prefetch.js";
import type { SourcePartition } from "./source-types.js";

/**
 * One worker's partitions, and which of them the engine sees. Children take their parents' place in one step, so the
 * watermark is held throughout: by a parent that has ended, until all that its children wait for have.
 */
export class Family<T> {
  /** The same array until the set changes. */
  names: readonly string[] = [];
  readonly members = new Map<string, ConnectorPartition<T>>();
  /** The parents of all listed partitions, on any worker. */
  readonly #parents = new Set<string>();
  /** The parents of members that have not started. */
  #awaited = new Set<string>();

  constructor(
    private readonly plan: MessagePlan<T>,
    private readonly places: ReadonlyMap<string, StoredPlace>,
    private readonly share: Share,
    private readonly source: string,
  ) {}

  isParent(name: string): boolean {
    return this.#parents.has(name);
  }

  isAwaited(name: string): boolean {
    return this.#awaited.has(name);
  }

  /** A partition that is missing from a later listing stays, since listings may lag. */
  admit(listing: readonly (string | SourcePartition)[]): void {
    for (const entry of listing) {
      const { name, share, parents = [] }: SourcePartition = typeof entry === "string" ? { name: entry } : entry;
      if (
        typeof name !== "string" ||
        name === "" ||
        !(share === undefined || (Number.isInteger(share) && share >= 0))
      ) {
        const rule = "a partition needs a name, and its `share` is a whole number from 0";
        throw new MillraceError("FIX_HANDLER", `${this.source} listed ${JSON.stringify(entry)}; ${rule}`);
      }
      for (const parent of parents) this.#parents.add(parent);
      if (this.members.has(name) || !this.share.takes(name, share ?? slotOf(name))) continue;
      const label = `${this.source}, partition ${name}`;
      this.members.set(name, new ConnectorPartition(name, parents, label, this.places.get(name), this.plan));
    }
  }

  /** Its unread records would otherwise be lost without a word. */
  checkNoneIsGone(): void {
    for (const [name, { closed, position }] of this.places) {
      if (closed || position === undefined || this.members.has(name)) continue;
      const problem = `the partition ${quoted(name)} of ${this.source} had not been read to its end, and is no longer there`;
      const wayOut =
        "to go on without it, give the source a new name and add app.drop(OLD_NAME), or use a new state folder";
      throw new MillraceError("FIX_INPUT", `${problem}; ${wayOut}`);
    }
  }

  /** Starts every member that has nothing to wait for. */
  advance(supply: Supply): void {
    const awaited = new Set<string>();
    const succeeded = new Set<string>();
    const started: string[] = [];
    for (const member of this.members.values()) {
      const parents = member.parents.flatMap((name) => this.members.get(name) ?? []);
      const isReady = member.place.closed || member.prefetch || parents.every(({ place }) => place.closed);
      for (const { name } of parents) (isReady ? succeeded : awaited).add(name);
      if (!isReady) continue;
      started.push(member.name);
      if (member.prefetch || member.place.closed) continue;
      const watermarks = parents.map(({ place }) => place.watermark);
      member.start(supply, watermarks.length > 0 ? Math.min(...watermarks) : member.place.watermark);
    }
    if (awaited.size > 0 && started.every((name) => this.#isClosed(name))) {
      const circle = quotedList([...awaited].filter((name) => !this.#isClosed(name)));
      throw new MillraceError("FIX_HANDLER", `the partitions ${circle} of ${this.source} are their own ancestors`);
    }
    const hasLeft = (name: string): boolean => succeeded.has(name) && !awaited.has(name) && this.#isClosed(name);
    const names = started.filter((name) => !hasLeft(name));
    if (names.length !== this.names.length || names.some((name, index) => name !== this.names[index]))
      this.names = names;
    this.#awaited = awaited;
  }

  #isClosed(name: string): boolean {
    return this.members.get(name)!.place.closed;
  }
}
