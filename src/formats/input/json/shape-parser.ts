import { compileShape, type ShapeFunction, shapeSource } from "./compile-shape.js";
import { ScalarReader } from "./scalar-reader.js";
import { GIVE_UP } from "./tokens.js";

const MOST_SHAPES = 8;
/** The gap between lessons doubles, so that records which all differ are not slowed by compiling. */
const FIRST_LESSON_AFTER = 16;
const LONGEST_GAP = 1 << 20;
/** Once misses outnumber hits by this many, the shapes are not tried for a while. */
const MOST_MISSES = 1024;
const REST_RECORDS = 65_536;

interface Shape {
  readonly source: string;
  readonly read: ShapeFunction;
}

/**
 * The fast path beside `parseJson`. A source's records mostly come in a few shapes, which differ in their scalars
 * alone, and a function made for one shape reads it in a fraction of the time.
 */
export class ShapeParser {
  /** The record last scanned. */
  value: object | undefined;
  /** A shape moves up with each hit. */
  private readonly shapes: Shape[] = [];
  private gap = FIRST_LESSON_AFTER;
  private untilLesson = FIRST_LESSON_AFTER;
  private misses = 0;
  private resting = 0;

  constructor(private readonly reader = new ScalarReader()) {}

  /** Returns the index after the object at `start`, or -1. The bytes must be valid UTF-8. */
  scan(bytes: Buffer, start: number): number {
    const { shapes, reader } = this;
    if (shapes.length === 0 || (this.resting > 0 && this.resting-- > 0)) return GIVE_UP;
    reader.pointAt(bytes);
    for (let index = 0; index < shapes.length; index++) {
      const shape = shapes[index]!;
      this.value = shape.read(reader, start);
      if (this.value === undefined) continue;
      if (index > 0) [shapes[index - 1], shapes[index]] = [shape, shapes[index - 1]!];
      if (this.misses > 0) this.misses--;
      return reader.end;
    }
    if (++this.misses === MOST_MISSES) [this.misses, this.resting] = [0, REST_RECORDS];
    return GIVE_UP;
  }

  /** Is shown each record that `parseJson` has had to read. */
  learn(json: string): void {
    if (--this.untilLesson > 0) return;
    this.untilLesson = this.gap = Math.min(2 * this.gap, LONGEST_GAP);
    const source = shapeSource(json);
    if (source === undefined || this.shapes.some((shape) => shape.source === source)) return;
    const read = compileShape(source);
    if (read) this.shapes[Math.min(this.shapes.length, MOST_SHAPES - 1)] = { source, read };
  }
}
