/** What an upgrade has met in one stage's state. */
export interface StageFindings {
  /** Migrated, or deleted. */
  keys: number;
  /** Those that waited for the stage, in line or in a channel: kept by a migration, or deleted with the stage. */
  records: number;
  /** Output that was thrown away at the user's word, in words. */
  readonly discarded: string[];
  /** Where its input stands, if that is known and matters. */
  watermark: number | undefined;
}

/** By the stages' present names, or the stored ones of those that are dropped. */
export class Findings {
  readonly #byStage = new Map<string, StageFindings>();

  of(stage: string): StageFindings {
    const found = this.#byStage.get(stage) ?? { keys: 0, records: 0, discarded: [], watermark: undefined };
    this.#byStage.set(stage, found);
    return found;
  }
}
