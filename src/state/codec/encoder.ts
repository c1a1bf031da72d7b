import { viewOf } from "../../model/bytes.js";
import { Decimal } from "../../model/decimal.js";
import { binaryKindOf, bytesOf, isPlain, MAX_DEPTH, notPlainData, tooDeep } from "./plain-data.js";
import { estimateHeapBytes, SHORT_ARRAY_LIMIT, SHORT_TEXT_LIMIT, Tag } from "./tags.js";

/** A trie over field names: the path to a node is a shape. */
interface Shape {
  index: number;
  next: Map<string, Shape> | undefined;
}

/** Writes runs of values in the form that tags.ts draws. A run is read back by one `Decoder`. */
export class Encoder {
  #buffer = Buffer.allocUnsafe(256);
  #view = viewOf(this.#buffer);
  #runStart = 0;
  #offset = 0;
  #shapes: Shape | undefined;
  /** Records of one shape mostly come in a row, and comparing names is quicker than looking them up. */
  #lastShape: Shape | undefined;
  #lastNames: readonly string[] = [];
  #shapeCount = 0;
  #objects = 0;

  get sizeBytes(): number {
    return this.#offset - this.#runStart;
  }

  /** Appends a value to the run, and returns roughly what it takes on the heap. */
  write(value: unknown): number {
    const sizeBefore = this.sizeBytes;
    this.#objects = 0;
    this.#value(value, 0);
    return estimateHeapBytes(this.sizeBytes - sizeBefore, this.#objects);
  }

  /** Ends the run. Its bytes are never written over. */
  take(): Uint8Array {
    const run = this.#buffer.subarray(this.#runStart, this.#offset);
    this.#runStart = this.#offset;
    this.#shapes = this.#lastShape = undefined;
    this.#shapeCount = 0;
    return run;
  }

  #value(value: unknown, depth: number): void {
    this.#reserve(9);
    if (typeof value === "number") this.#number(value);
    else if (typeof value === "string") this.#text(value);
    else if (value === undefined) this.#byte(Tag.UNDEFINED);
    else if (value === null) this.#byte(Tag.NULL);
    else if (typeof value === "object") this.#object(value, depth + 1);
    else if (typeof value === "boolean") this.#byte(value ? Tag.TRUE : Tag.FALSE);
    else if (typeof value === "bigint") {
      this.#byte(Tag.BIGINT);
      this.#text(value.toString());
    } else throw notPlainData(value);
  }

  #number(value: number): void {
    if ((value | 0) !== value || (value === 0 && 1 / value < 0)) this.#float(Tag.FLOAT64, value);
    else if (value >= 0 && value < Tag.SHORT_TEXT) this.#byte(value);
    else this.#word(Tag.INT32, value);
  }

  #text(text: string): void {
    const { length } = text;
    this.#reserve(5 + 3 * length);
    const buffer = this.#buffer;
    if (length < SHORT_TEXT_LIMIT) {
      const start = this.#offset + 1;
      let bits = 0;
      for (let i = 0; i < length; i++) {
        const unit = text.charCodeAt(i);
        buffer[start + i] = unit;
        bits |= unit;
      }
      if (bits < 0x80) {
        this.#byte(Tag.SHORT_TEXT + length);
        this.#offset += length;
        return;
      }
    }
    const wellFormed = text.isWellFormed();
    const size = buffer.write(text, this.#offset + 5, wellFormed ? "utf8" : "utf16le");
    this.#word(wellFormed ? Tag.UTF8 : Tag.UTF16, size);
    this.#offset += size;
  }

  #object(value: object, depth: number): void {
    if (depth > MAX_DEPTH) throw tooDeep();
    this.#objects++;
    if (Array.isArray(value)) {
      if (value.length < SHORT_ARRAY_LIMIT) this.#byte(Tag.SHORT_ARRAY + value.length);
      else this.#word(Tag.ARRAY, value.length);
      for (let i = 0; i < value.length; i++) this.#value(value[i], depth);
    } else if (value instanceof Date) {
      this.#float(Tag.DATE, value.getTime());
    } else if (isPlain(Object.getPrototypeOf(value))) {
      this.#fields(value as Record<string, unknown>, depth);
    } else if (value instanceof Decimal) {
      this.#byte(Tag.DECIMAL);
      this.#value(value.units, depth);
      this.#value(value.scale, depth);
    } else if (value instanceof Set) {
      this.#word(Tag.SET, value.size);
      for (const member of value) this.#value(member, depth);
    } else if (value instanceof Map) {
      this.#word(Tag.MAP, value.size);
      for (const [key, item] of value) {
        this.#value(key, depth);
        this.#value(item, depth);
      }
    } else this.#binary(value);
  }

  #fields(object: Record<string, unknown>, depth: number): void {
    if (Object.getPrototypeOf(object) === null) this.#byte(Tag.NO_PROTOTYPE);
    const names = Object.keys(object);
    const shape = this.#shapeOf(names);
    if (shape.index >= 0) {
      this.#byte(Tag.KNOWN_SHAPE);
      this.#number(shape.index);
    } else {
      shape.index = this.#shapeCount++;
      this.#word(Tag.NEW_SHAPE, names.length);
      for (const name of names) this.#text(name);
    }
    for (const name of names) this.#value(object[name], depth);
  }

  #shapeOf(names: readonly string[]): Shape {
    if (this.#lastShape && areSame(names, this.#lastNames)) return this.#lastShape;
    this.#shapes ??= { index: -1, next: undefined };
    let shape = this.#shapes;
    for (const name of names) {
      shape.next ??= new Map();
      let next = shape.next.get(name);
      if (!next) {
        next = { index: -1, next: undefined };
        shape.next.set(name, next);
      }
      shape = next;
    }
    this.#lastNames = names;
    this.#lastShape = shape;
    return shape;
  }

  #binary(value: object): void {
    const kind = binaryKindOf(value);
    if (kind < 0) throw notPlainData(value);
    const bytes = bytesOf(value as ArrayBufferView);
    this.#reserve(6 + bytes.length);
    this.#byte(Tag.BINARY);
    this.#word(kind, bytes.length);
    this.#buffer.set(bytes, this.#offset);
    this.#offset += bytes.length;
  }

  #byte(byte: number): void {
    this.#buffer[this.#offset++] = byte;
  }

  #word(tag: number, word: number): void {
    this.#byte(tag);
    this.#view.setInt32(this.#offset, word, true);
    this.#offset += 4;
  }

  #float(tag: number, float: number): void {
    this.#byte(tag);
    this.#view.setFloat64(this.#offset, float, true);
    this.#offset += 8;
  }

  #reserve(bytes: number): void {
    if (this.#offset + bytes <= this.#buffer.length) return;
    const grown = Buffer.allocUnsafe(Math.max(4096, 2 * this.sizeBytes + bytes));
    this.#offset = this.#buffer.copy(grown, 0, this.#runStart, this.#offset);
    this.#runStart = 0;
    this.#buffer = grown;
    this.#view = viewOf(grown);
  }
}

function areSame(names: readonly string[], others: readonly string[]): boolean {
  if (names.length !== others.length) return false;
  for (let i = 0; i < names.length; i++) if (names[i] !== others[i]) return false;
  return true;
}

export function encodeValue(value: unknown): Uint8Array {
  const encoder = new Encoder();
  encoder.write(value);
  return encoder.take();
}
