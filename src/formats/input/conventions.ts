/** A value that reads two ways, in a file that has not yet shown which is meant. */
export interface Doubt {
  readonly topic: string;
  readonly line: number;
  readonly question: string;
}

/**
 * How a file spells what could be read two ways: day and month, and each field's decimal mark.
 * The first value in the file that reads only one way settles its topic for the whole file, so the outcome does not
 * depend on how the file is cut into slices.
 */
export class Conventions {
  readonly settled: Record<string, string>;
  /** The first doubt of each topic. Values that were read in doubt are placeholders. */
  readonly doubts: Doubt[] = [];
  /** The line of the record being read. */
  line = 0;

  constructor(settled: Readonly<Record<string, string>> = {}) {
    this.settled = { ...settled };
  }

  /** Returns the convention in force, which is `shown` unless an earlier value showed another. */
  settle(topic: string, shown: string): string {
    this.settled[topic] ??= shown;
    return this.settled[topic];
  }

  doubt(topic: string, question: string): void {
    if (!this.doubts.some((doubt) => doubt.topic === topic)) this.doubts.push({ topic, line: this.line, question });
  }
}
