import { viewOf } from "../../model/bytes.js";
import { TupleIds } from "../../tracking/tuple-ids.js";
import type { Anchoring, Anchors, Claim, Claims, Tracker } from "../tracker.js";

// A seed, and then the entries, little-endian:
//
//   | seed: 4 x int32 |
//   | index step: uint8 | tree step: int8 |                  from the entry before, or from zero
//   | FAR: uint8 | index: uint32 | tree: float64 |
//
// The entries of one index are the claims of that record, and of those after it up to the next entry. Their ids are
// not sent: both ends draw them from the seed, one for each entry that has a tree.
const SEED_BYTES = 16;
const FAR = 255;
const FAR_BYTES = 13;
/** The tree of records that descend from none. */
const UNTRACKED = -1;
const SEVERAL = -2;

const NO_CLAIMS = new Uint8Array();

export class ClaimList implements Claims {
  readonly #tracker: Tracker;
  readonly #seeds: TupleIds;
  /** Undefined while the list is empty. */
  #ids: TupleIds | undefined;
  #view: DataView = new DataView(NO_CLAIMS.buffer);
  /** Kept apart, since asking a `DataView` for its length is a call. */
  #capacityBytes = 0;
  #sizeBytes = 0;
  #lastIndex = 0;
  #lastTree = 0;
  /** What the last record belongs to. */
  #tree = UNTRACKED;

  constructor(tracker: Tracker, seeds: TupleIds) {
    this.#tracker = tracker;
    this.#seeds = seeds;
  }

  cover(index: number): void {
    const { anchors } = this.#tracker;
    const tree = soleTreeOf(anchors);
    if (tree === this.#tree && tree !== SEVERAL) return;
    this.#tree = tree;
    const ids = this.#ids ?? this.#begin();
    if (tree === UNTRACKED) this.#write(index, UNTRACKED);
    for (let at = 0; at < anchors.length; at++) {
      for (let parent = anchors[at]; parent; parent = parent.next) {
        drawUnder(parent, ids);
        this.#write(index, parent.tree);
      }
    }
  }

  take(): Uint8Array {
    if (this.#sizeBytes === 0) return NO_CLAIMS;
    const claims = new Uint8Array(this.#view.buffer.slice(0, this.#sizeBytes));
    this.#ids = undefined;
    this.#sizeBytes = this.#lastIndex = this.#lastTree = 0;
    this.#tree = UNTRACKED;
    return claims;
  }

  #begin(): TupleIds {
    const seed = this.#seeds.drawSeed();
    if (this.#capacityBytes === 0) this.#grow();
    for (const [index, word] of seed.entries()) this.#view.setInt32(4 * index, word, true);
    this.#sizeBytes = SEED_BYTES;
    this.#ids = new TupleIds(seed);
    return this.#ids;
  }

  #write(index: number, tree: number): void {
    const offset = this.#sizeBytes;
    if (offset + FAR_BYTES > this.#capacityBytes) this.#grow();
    const view = this.#view;
    const indexStep = index - this.#lastIndex;
    const treeStep = tree - this.#lastTree;
    this.#lastIndex = index;
    this.#lastTree = tree;
    if (indexStep >= 0 && indexStep < FAR && treeStep >= -128 && treeStep < 128) {
      view.setUint8(offset, indexStep);
      view.setInt8(offset + 1, treeStep);
      this.#sizeBytes += 2;
    } else {
      view.setUint8(offset, FAR);
      view.setUint32(offset + 1, index, true);
      view.setFloat64(offset + 5, tree, true);
      this.#sizeBytes += FAR_BYTES;
    }
  }

  #grow(): void {
    const larger = new Uint8Array(Math.max(64, 4 * this.#capacityBytes));
    larger.set(new Uint8Array(this.#view.buffer));
    this.#view = new DataView(larger.buffer);
    this.#capacityBytes = larger.length;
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
  readonly #sizeBytes: number;
  readonly #outer: Anchors;
  readonly #anchors: (Claim | undefined)[] = [undefined];
  /** Serves as each first claim in turn, since nothing keeps an anchor. */
  readonly #first: Claim = { tree: UNTRACKED, high: 0, low: 0, next: undefined };
  readonly #ids: TupleIds | undefined;
  #offset = SEED_BYTES;
  /** Of the entry that is next. After the last, the index is -1. */
  #nextIndex = 0;
  #nextTree = 0;

  constructor(tracker: Tracker, claims: Uint8Array) {
    const bytes = claims.length > 0 ? claims : NO_CLAIMS; // An absent field decodes as an array.
    const view = viewOf(bytes);
    this.#tracker = tracker;
    this.#view = view;
    this.#sizeBytes = bytes.length;
    this.#outer = tracker.anchors;
    if (bytes.length > 0) this.#ids = new TupleIds([0, 4, 8, 12].map((offset) => view.getInt32(offset, true)));
    this.#lookAhead();
    tracker.anchors = this.#anchors;
  }

  enter(index: number): void {
    if (this.#nextIndex !== index) return;
    this.#tracker.release(this.#anchors[0]);
    const first = this.#read(this.#first);
    while (this.#nextIndex === index) first.next = Object.assign(this.#read({ ...first }), { next: first.next });
    this.#anchors[0] = first.tree === UNTRACKED ? undefined : first;
  }

  /** Also releases the claims that it has not come to. */
  leave(): void {
    this.#tracker.release(this.#anchors[0]);
    while (this.#nextIndex >= 0) {
      const claim = this.#read(this.#first);
      if (claim.tree !== UNTRACKED) this.#tracker.release(claim);
    }
    this.#tracker.anchors = this.#outer;
  }

  #read(claim: Claim): Claim {
    const ids = this.#ids!;
    claim.tree = this.#nextTree;
    if (claim.tree !== UNTRACKED) ids.draw();
    claim.high = ids.high;
    claim.low = ids.low;
    claim.next = undefined;
    this.#lookAhead();
    return claim;
  }

  #lookAhead(): void {
    const view = this.#view;
    const offset = this.#offset;
    if (offset >= this.#sizeBytes) {
      this.#nextIndex = -1;
      return;
    }
    const indexStep = view.getUint8(offset);
    if (indexStep === FAR) {
      this.#nextIndex = view.getUint32(offset + 1, true);
      this.#nextTree = view.getFloat64(offset + 5, true);
      this.#offset += FAR_BYTES;
    } else {
      this.#nextIndex += indexStep;
      this.#nextTree += view.getInt8(offset + 1);
      this.#offset += 2;
    }
  }
}
