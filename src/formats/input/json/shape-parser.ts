import { objectSource } from "./compile-shape.js";
import { ScalarReader } from "./scalar-reader.js";
import { Shapes } from "./shapes.js";
import { GIVE_UP } from "./tokens.js";

/** The fast path beside `parseJson`, for records that have the shape of an earlier one. */
export class ShapeParser {
  /** The record last scanned. */
  value: object | undefined;
  private readonly shapes = new Shapes<ScalarReader, object>();

  constructor(private readonly reader = new ScalarReader()) {}

  /** Returns the index after the object at `start`, or -1. The bytes must be valid UTF-8. */
  scan(bytes: Buffer, start: number): number {
    const { shapes, reader } = this;
    if (!shapes.areWorthTrying()) return GIVE_UP;
    reader.pointAt(bytes);
    this.value = shapes.read(reader, start);
    return this.value === undefined ? GIVE_UP : reader.end;
  }

  /** Is shown each record that `parseJson` has had to read. */
  learn(json: string): void {
    if (this.shapes.isLessonDue()) this.shapes.learn(objectSource(json));
  }
}
