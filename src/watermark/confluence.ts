import { ENDED, type Progress } from "./progress.js";

interface Tributary {
  readonly progress: Progress;
  readonly sources: readonly unknown[];
  /** The streams whose sources are all among this one's. */
  readonly kin: Progress[];
}

/**
 * The streams into one stage. When an idle source wakes, word of it comes by several ways, and the first to bring it
 * also brings a later watermark. The others still say that they are idle, with records on their way, which would be
 * late if the stage went on without them. So they count as active as soon as that first one does.
 */
export class Confluence {
  readonly #tributaries: Tributary[] = [];

  /** Gives the progress that the stage is to follow. A source's own shards are each idle for reasons of their own. */
  add(progress: Progress, sources: readonly unknown[], isSource: boolean): Progress {
    const added: Tributary = { progress, sources, kin: [] };
    for (const other of this.#tributaries) {
      if (isWithin(other, added)) added.kin.push(other.progress);
      if (isWithin(added, other)) other.kin.push(progress);
    }
    this.#tributaries.push(added);
    return isSource ? progress : new IdleWithKin(added);
  }
}

class IdleWithKin implements Progress {
  readonly #own: Progress;
  readonly #kin: readonly Progress[];

  constructor({ progress, kin }: Tributary) {
    this.#own = progress;
    this.#kin = kin;
  }

  get watermark(): number {
    return this.#own.watermark;
  }

  get highest(): number {
    return this.#own.highest;
  }

  get sole(): boolean {
    return this.#own.sole;
  }

  get idle(): boolean {
    return this.#own.idle && this.#kin.every(({ idle, watermark }) => idle || watermark === ENDED);
  }
}

function isWithin(inner: Tributary, outer: Tributary): boolean {
  return inner.sources.every((source) => outer.sources.includes(source));
}
