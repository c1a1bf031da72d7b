import type { Field, Type } from "protobufjs";

/** A 64-bit integer as protobufjs has it. */
export interface Halves {
  readonly low: number;
  readonly high: number;
}

export type Convert = (value: unknown) => unknown;

export const TIMESTAMP = ".google.protobuf.Timestamp";

/** A message that stands for one scalar which may be absent. */
export function isWrapper({ fullName }: Type): boolean {
  return /^\.google\.protobuf\.(Double|Float|U?Int(32|64)|Bool|String|Bytes)Value$/.test(fullName);
}

export function isLong(scalar: string): boolean {
  return scalar.endsWith("64");
}

export function isUnsigned(scalar: string): boolean {
  return scalar.startsWith("uint") || scalar.startsWith("fixed");
}

/** Undefined unless the field is a map. */
export function keyTypeOf(field: Field): string | undefined {
  return field.map ? (field as Field & { keyType: string }).keyType : undefined;
}

/** Makes each type's converter once, and on first use, since a type may contain itself. */
export function perType(make: (type: Type, converterOf: (type: Type) => Convert) => Convert): (type: Type) => Convert {
  return (outermost) => {
    const made = new Map<Type, Convert>();
    const converterOf = (type: Type): Convert => {
      let convert: Convert | undefined;
      const lazily: Convert = (value) => {
        convert ??= make(type, converterOf);
        return convert(value);
      };
      if (!made.has(type)) made.set(type, lazily);
      return made.get(type)!;
    };
    return converterOf(outermost);
  };
}
