import type { TupleIds } from "../../tracking/tuple-ids.js";
import type { Anchoring, Anchors, Claim, Claims, Tracker } from "../tracker.js";

// Each entry, little-endian:
//
//   | index: uint32 | tree: float64 | high: int32 | low: int32 |
//
// The entries of one index are the claims of that record, and of those after it up to the next entry.
const ENTRY_BYTES = 20;
/** The tree of records that descend from none. */
const UNTRACKED = -1;
const SEVERAL = -2;

const NO_CLAIMS = new Uint8Array();

export class ClaimList implements Claims {
  readonly #tracker: Tracker;
  readonly #ids: TupleIds;
  #view: DataView = new DataView(NO_CLAIMS.buffer);
  #sizeBytes = 0;
  /** What the last record belongs to. */
  #tree = UNTRACKED;

  constructor(tracker: Tracker, ids: TupleIds) {
    this.#tracker = tracker;
    this.#ids = ids;
  }

  cover(index: number): void {
    const { anchors } = this.#tracker;
    const tree = soleTreeOf(anchors);
    if (tree === this.#tree && tree !== SEVERAL) return;
    this.#tree = tree;
    if (tree === UNTRACKED) this.#write(index, UNTRACKED, 0, 0);
    const ids = this.#ids;
    for (const anchor of anchors) {
      for (let parent = anchor; parent; parent = parent.next) {
        drawUnder(parent, ids);
        this.#write(index, parent.tree, ids.high, ids.low);
      }
    }
  }

  take(): Uint8Array {
    if (this.#sizeBytes === 0) return NO_CLAIMS;
    const claims = new Uint8Array(this.#view.buffer.slice(0, this.#sizeBytes));
    this.#sizeBytes = 0;
    this.#tree = UNTRACKED;
    return claims;
  }

  #write(index: number, tree: number, high: number, low: number): void {
    const offset = this.#sizeBytes;
    if (offset === this.#view.byteLength) {
      const larger = new Uint8Array(Math.max(16 * ENTRY_BYTES, 4 * offset));
      larger.set(new Uint8Array(this.#view.buffer));
      this.#view = new DataView(larger.buffer);
    }
    const view = this.#view;
    view.setUint32(offset, index, true);
    view.setFloat64(offset + 4, tree, true);
    view.setInt32(offset + 12, high, true);
    view.setInt32(offset + 16, low, true);
    this.#sizeBytes += ENTRY_BYTES;
  }
}

/** Leaves a new id in `ids`, and makes `parent` answer for its creation. */
export function drawUnder(parent: Claim, ids: TupleIds): void {
  ids.draw();
  parent.high ^= ids.high;
  parent.low ^= ids.low;
}

function soleTreeOf(anchors: Anchors): number {
  let tree = UNTRACKED;
  for (let index = 0; index < anchors.length; index++) {
    const anchor = anchors[index];
    if (!anchor) continue;
    if (anchor.next || tree !== UNTRACKED) return SEVERAL;
    tree = anchor.tree;
  }
  return tree;
}

/** Goes through what a `ClaimList` gave, and releases each claim as it leaves that claim's records. */
export class ClaimReader implements Anchoring {
  readonly #tracker: Tracker;
  readonly #view: DataView;
  readonly #outer: Anchors;
  readonly #anchors: (Claim | undefined)[] = [undefined];
  /** Serves as each first claim in turn, since nothing keeps an anchor. */
  readonly #first: Claim = { tree: UNTRACKED, high: 0, low: 0, next: undefined };
  #offset = 0;

  constructor(tracker: Tracker, claims: Uint8Array) {
    const bytes = claims.length > 0 ? claims : NO_CLAIMS; // An absent field decodes as an array.
    this.#tracker = tracker;
    this.#view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
    this.#outer = tracker.anchors;
    tracker.anchors = this.#anchors;
  }

  enter(index: number): void {
    if (!this.#isNext(index)) return;
    this.#tracker.release(this.#anchors[0]);
    const first = this.#read(this.#first);
    while (this.#isNext(index)) first.next = Object.assign(this.#read({ ...first }), { next: first.next });
    this.#anchors[0] = first.tree === UNTRACKED ? undefined : first;
  }

  /** Also releases the claims that it has not come to. */
  leave(): void {
    this.#tracker.release(this.#anchors[0]);
    while (this.#offset < this.#view.byteLength) {
      const claim = this.#read(this.#first);
      if (claim.tree !== UNTRACKED) this.#tracker.release(claim);
    }
    this.#tracker.anchors = this.#outer;
  }

  #isNext(index: number): boolean {
    return this.#offset < this.#view.byteLength && this.#view.getUint32(this.#offset, true) === index;
  }

  #read(claim: Claim): Claim {
    const view = this.#view;
    const offset = this.#offset;
    claim.tree = view.getFloat64(offset + 4, true);
    claim.high = view.getInt32(offset + 12, true);
    claim.low = view.getInt32(offset + 16, true);
    claim.next = undefined;
    this.#offset += ENTRY_BYTES;
    return claim;
  }
}
