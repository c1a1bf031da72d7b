import type { SourceContext } from "../../model/source.js";
import type { SourceStage, Topology } from "../../model/topology.js";
import { decodeValue } from "../../state/codec/decoder.js";
import { encodeValue } from "../../state/codec/encoder.js";
import { Acker } from "../../tracking/acker.js";
import { Ledger } from "../../tracking/ledger.js";
import { seedFrom, TupleIds } from "../../tracking/tuple-ids.js";
import type { Verdicts } from "../../tracking/update.js";
import { DEAF_PEER } from "../channel-receiver.js";
import type { Host } from "../host.js";
import { type Layout, shardsOf } from "../layout.js";
import type { Acceptor } from "../network.js";
import { openSource } from "../open-source.js";
import {
  type Anchoring,
  type Anchors,
  type Claim,
  type Claims,
  type ShardTracker,
  TRACKING_CHANNEL,
  type TrackedReader,
} from "../tracker.js";
import type { Turn } from "../turn.js";
import { BatchRoots, LONGEST_TIMEOUT_MS } from "./batch-roots.js";
import { ClaimList, ClaimReader, drawUnder } from "./claim-list.js";
import { MessageRoots } from "./message-roots.js";
import type { RootReader } from "./root.js";
import { TrackingLink } from "./tracking-link.js";

type Message = { readonly update: Uint8Array } | { readonly root: number; readonly verdicts: Verdicts };

/**
 * One shard's part in at-least-once. Claims go into a ledger as they are released, the ledger goes to the ackers once
 * the turn is committed, and their verdicts go to the sources. Every shard has an acker. None of this is stored.
 */
export class XorTracker implements ShardTracker {
  anchors: Anchors = [];
  readonly #host: Host;
  /** Of the whole job, in an order that every shard agrees on. */
  readonly #shards: readonly string[];
  readonly #sources: readonly SourceStage[];
  readonly #links = new Map<string, TrackingLink>();
  readonly #roots = new Map<number, RootReader>();
  readonly #ids: TupleIds;
  readonly #ledger = new Ledger();
  readonly #acker = new Acker();
  readonly #expiryMs: number;
  #expiredAt: number;

  constructor(host: Host, { topology, layout }: { readonly topology: Topology; readonly layout: Layout }) {
    this.#host = host;
    this.#shards = shardsOf(layout).sort();
    this.#sources = topology.stages.filter((stage) => stage.kind === "source");
    this.#ids = new TupleIds(seedFrom(() => host.clock.random()));
    this.#expiryMs = Math.max(...this.#sources.map(({ replay }) => replay?.timeoutMs ?? LONGEST_TIMEOUT_MS));
    this.#expiredAt = host.clock.now();
    const events = {
      onMessage: (bytes: Uint8Array): void => this.#receive(decodeValue(bytes) as Message),
      onRestart: (): void => {
        for (const root of this.#roots.values()) root.replayAll();
        host.wake();
      },
    };
    for (const shard of this.#shards) {
      if (shard !== host.name) this.#links.set(shard, new TrackingLink(host, shard, events));
    }
  }

  claim(): Claim | undefined {
    const ids = this.#ids;
    let claim: Claim | undefined;
    for (const anchor of this.anchors) {
      for (let parent = anchor; parent; parent = parent.next) {
        if (parent.tree === claim?.tree) continue;
        drawUnder(parent, ids);
        claim = { tree: parent.tree, high: ids.high, low: ids.low, next: claim };
      }
    }
    return claim;
  }

  release(claim: Claim | undefined): void {
    for (let each = claim; each; each = each.next) this.#ledger.xor(each.tree, each.high, each.low);
  }

  fail(claim: Claim | undefined, reason: string): void {
    for (let each = claim; each; each = each.next) this.#ledger.fail(each.tree, reason);
  }

  newClaims(): Claims {
    return new ClaimList(this, this.#ids);
  }

  follow(claims: Uint8Array): Anchoring {
    return new ClaimReader(this, claims);
  }

  releaseAll(claims: Uint8Array): void {
    this.follow(claims).leave();
  }

  async track(plan: SourceStage, context: SourceContext): Promise<TrackedReader | undefined> {
    // A message that is kept for a replay is kept as it came, and takes its stateless steps each time.
    const reader = await openSource(plan, plan.replay ? { ...context, prepare: (value) => value } : context);
    if (!reader) return undefined;
    const host = this.#host;
    const index = this.#shards.indexOf(host.name) * this.#sources.length + this.#sources.indexOf(plan);
    const root = { host, index, anchoring: (trees: readonly number[]): Anchoring => this.#beginning(trees) };
    const tracked = plan.replay
      ? new MessageRoots(root, reader, plan, plan.replay)
      : new BatchRoots(root, reader, plan, context);
    this.#roots.set(index, tracked);
    return tracked;
  }

  get hasNews(): boolean {
    return !this.#ledger.isEmpty;
  }

  seal(turn: Turn): void {
    for (const [acker, update] of this.#ledger.take(this.#shards.length)) {
      turn.afterCommit.push(() => this.#send(acker, { update }));
    }
  }

  goOnline(): void {
    if (this.#roots.size > 0) for (const link of this.#links.values()) link.open();
  }

  readonly accept: Acceptor = (hello, link) =>
    this.#links.get(hello.channel.slice(TRACKING_CHANNEL.length))?.accept(hello, link) ?? DEAF_PEER;

  close(): void {
    for (const link of this.#links.values()) link.close();
  }

  #beginning(trees: readonly number[]): Anchoring {
    const outer = this.anchors;
    const root: Claim = { tree: 0, high: 0, low: 0, next: undefined };
    let begun = 0;
    const end = (): void => {
      if (begun > 0) this.release(root);
    };
    const enter = (index: number): void => {
      if (index < begun || index >= trees.length) return;
      end();
      root.tree = trees[begun++]!;
      root.high = root.low = 0;
      this.#ledger.begin(root.tree);
    };
    this.anchors = [root];
    enter(0);
    const leave = (): void => {
      end();
      this.anchors = outer;
    };
    return { enter, leave };
  }

  #send(shard: number, message: Message): void {
    const link = this.#links.get(this.#shards[shard]!);
    if (link) link.send(encodeValue(message));
    else this.#receive(message);
  }

  #receive(message: Message): void {
    if ("verdicts" in message) {
      this.#roots.get(message.root)?.hear(message.verdicts);
      this.#host.wake();
      return;
    }
    const now = this.#host.clock.now();
    if (Math.abs(now - this.#expiredAt) >= this.#expiryMs) {
      this.#acker.expire();
      this.#expiredAt = now;
    }
    this.#acker.apply(message.update);
    for (const [root, verdicts] of this.#acker.takeVerdicts()) {
      this.#send(Math.floor(root / this.#sources.length), { root, verdicts });
    }
  }
}
