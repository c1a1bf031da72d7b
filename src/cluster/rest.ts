/** How far a shard has come. It cannot do any work without one of these growing. */
export interface Mark {
  readonly name?: string;
  readonly commit: number;
  readonly epoch: number;
}

/**
 * Waits until shards in several processes are at rest together. `round` asks each process, in a fixed order, and
 * each answers as soon as its own shards are at rest, so a job that never ends costs one question.
 *
 * One round proves nothing: a shard may have been sent more work since it answered. But when two rounds agree, every
 * shard was at rest all the while between them, with all of its output acknowledged, so nothing was under way.
 */
export async function restTogether<T extends Mark>(round: () => Promise<T[]>): Promise<T[]> {
  let earlier = await round();
  for (;;) {
    const later = await round();
    if (summaryOf(later) === summaryOf(earlier)) return later;
    earlier = later;
  }
}

/** A move between two rounds changes which shards there are. */
function summaryOf(marks: readonly Mark[]): string {
  return JSON.stringify(marks.map(({ name, commit, epoch }) => [name, commit, epoch]));
}
