import { generate } from "../../../model/generated-code.js";
import type { ShapeFunction } from "./compile-shape.js";

const MOST_SHAPES = 8;
/** The gap between lessons doubles, so that records which all differ are not slowed by compiling. */
const FIRST_LESSON_AFTER = 16;
const LONGEST_GAP = 1 << 20;
/** Once misses outnumber hits by this many, the shapes are not tried for a while. */
const MOST_MISSES = 1024;
const REST_RECORDS = 65_536;

interface Shape<Reader, Result> {
  readonly source: string;
  readonly read: ShapeFunction<Reader, Result>;
}

/**
 * A source's records mostly come in a few shapes, which differ in their scalars alone, and a function made for one
 * shape reads it in a fraction of the time. This keeps such functions for the shapes that are in use.
 */
export class Shapes<Reader, Result> {
  /** A shape moves up with each hit. */
  private readonly shapes: Shape<Reader, Result>[] = [];
  private gap = FIRST_LESSON_AFTER;
  private untilLesson = FIRST_LESSON_AFTER;
  private misses = 0;
  private resting = 0;

  /** The functions can call `helpers` by name. */
  constructor(private readonly helpers: Readonly<Record<string, unknown>> = {}) {}

  /** Call once for each record, before `read`. */
  areWorthTrying(): boolean {
    return this.shapes.length > 0 && !(this.resting > 0 && this.resting-- > 0);
  }

  /** Undefined if the record at `start` has none of the shapes. */
  read(reader: Reader, start: number): Result | undefined {
    const { shapes } = this;
    for (let index = 0; index < shapes.length; index++) {
      const shape = shapes[index]!;
      const result = shape.read(reader, start);
      if (result === undefined) continue;
      if (index > 0) [shapes[index - 1], shapes[index]] = [shape, shapes[index - 1]!];
      if (this.misses > 0) this.misses--;
      return result;
    }
    if (++this.misses === MOST_MISSES) [this.misses, this.resting] = [0, REST_RECORDS];
    return undefined;
  }

  /** Call once for each record that has to be read in another way. True if its shape should be learnt. */
  isLessonDue(): boolean {
    if (--this.untilLesson > 0) return false;
    this.untilLesson = this.gap = Math.min(2 * this.gap, LONGEST_GAP);
    return true;
  }

  learn(source: string | undefined): void {
    if (source === undefined || this.shapes.some((shape) => shape.source === source)) return;
    const read = generate<ShapeFunction<Reader, Result>>(`(reader, at) => {${source}}`, this.helpers);
    if (read) this.shapes[Math.min(this.shapes.length, MOST_SHAPES - 1)] = { source, read };
  }
}
