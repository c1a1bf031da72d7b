import { bufferOf } from "../../model/bytes.js";
import { Decimal } from "../../model/decimal.js";
import { invariant } from "../../model/errors.js";
import { garbled } from "./garbled.js";
import { binaryFrom, setField } from "./plain-data.js";
import { estimateHeapBytes, Tag } from "./tags.js";

/** protobufjs decodes an empty `bytes` field as an array, which has no buffer. */
const NO_BYTES = Buffer.alloc(0);

/** Reads a run of values that an `Encoder` wrote. They share no memory with `bytes`. */
export class Decoder {
  readonly #buffer: Buffer;
  readonly #shapes: string[][] = [];
  #offset = 0;
  #objects = 0;
  #counted = 0;
  /** Roughly what the last value read takes on the heap. */
  heapBytes = 0;

  constructor(bytes: Uint8Array) {
    this.#buffer = bytes.length === 0 ? NO_BYTES : bufferOf(bytes);
  }

  get done(): boolean {
    return this.#offset >= this.#buffer.length;
  }

  read(): unknown {
    const start = this.#offset;
    this.#objects = 0;
    try {
      const value = this.#value();
      this.heapBytes = estimateHeapBytes(this.#offset - start, this.#objects);
      return value;
    } catch (error) {
      throw garbled("an encoded value", error);
    }
  }

  /** Reads a value that was written as a string. */
  readText(): string {
    const text = this.read();
    invariant(typeof text === "string", "an encoded key or id is text");
    return text;
  }

  #value(): unknown {
    const tag = this.#buffer[this.#skip(1)]!;
    if (tag < Tag.SHORT_TEXT) return tag;
    if (tag < Tag.UNDEFINED) return this.#text("latin1", tag - Tag.SHORT_TEXT);
    if (tag >= Tag.SHORT_ARRAY) return this.#array(tag - Tag.SHORT_ARRAY);
    switch (tag) {
      case Tag.UNDEFINED:
        return undefined;
      case Tag.NULL:
        return null;
      case Tag.FALSE:
      case Tag.TRUE:
        return tag === Tag.TRUE;
      case Tag.INT32:
        return this.#buffer.readInt32LE(this.#skip(4));
      case Tag.FLOAT64:
        return this.#buffer.readDoubleLE(this.#skip(8));
      case Tag.UTF8:
      case Tag.UTF16:
        return this.#text(tag === Tag.UTF8 ? "utf8" : "utf16le", this.#count());
      case Tag.ARRAY:
        return this.#array(this.#count());
      case Tag.BIGINT:
        return BigInt(this.#value() as string);
      default:
        this.#objects++;
        return this.#object(tag);
    }
  }

  #object(tag: number): object {
    switch (tag) {
      case Tag.KNOWN_SHAPE:
        return this.#fields(this.#shapes[this.#value() as number]!);
      case Tag.NEW_SHAPE:
        this.#shapes.push(this.#array(this.#count()) as string[]);
        return this.#fields(this.#shapes.at(-1)!);
      case Tag.NO_PROTOTYPE: {
        const object = this.#value();
        invariant(Object.getPrototypeOf(object) === Object.prototype, "only a plain object lacks a prototype");
        return Object.setPrototypeOf(object, null);
      }
      case Tag.DATE:
        return new Date(this.#buffer.readDoubleLE(this.#skip(8)));
      case Tag.DECIMAL:
        return new Decimal(this.#value() as bigint, this.#value() as number);
      case Tag.SET:
        return new Set(this.#array(this.#count()));
      case Tag.MAP: {
        const map = new Map<unknown, unknown>();
        for (let left = this.#count(); left > 0; left--) map.set(this.#value(), this.#value());
        return map;
      }
      default: {
        invariant(tag === Tag.BINARY, "an encoded value has a known tag");
        const kind = this.#buffer[this.#skip(1)]!;
        return binaryFrom(kind, this.#buffer.subarray(this.#skip(this.#count()), this.#offset));
      }
    }
  }

  #fields(names: readonly string[]): object {
    const object: Record<string, unknown> = {};
    for (const name of names) setField(object, name, this.#value());
    return object;
  }

  #array(length: number): unknown[] {
    this.#objects++;
    const array = new Array<unknown>(length);
    for (let i = 0; i < length; i++) array[i] = this.#value();
    return array;
  }

  #text(encoding: BufferEncoding, sizeBytes: number): string {
    return this.#buffer.toString(encoding, this.#skip(sizeBytes), this.#offset);
  }

  /** Each thing counted has a byte of its own, so all that is ever allocated for counts is bounded by the input. */
  #count(): number {
    const count = this.#buffer.readUInt32LE(this.#skip(4));
    this.#counted += count;
    invariant(this.#counted <= this.#buffer.length, "an encoded value is whole");
    return count;
  }

  /** Steps over some bytes, and returns where they start. */
  #skip(sizeBytes: number): number {
    const start = this.#offset;
    this.#offset += sizeBytes;
    invariant(this.#offset <= this.#buffer.length, "an encoded value is whole");
    return start;
  }
}

export function decodeValue(bytes: Uint8Array): unknown {
  const decoder = new Decoder(bytes);
  const value = decoder.read();
  invariant(decoder.done, "nothing follows an encoded value");
  return value;
}
