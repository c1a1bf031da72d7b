import type { FieldRow } from "../connectors/file-source/index.js";

type Result = Readonly<Record<string, unknown>>;

/** The engine's keys are strings; those of `--key` may also be null or an array. The spelling is stored with the job. */
export interface RowKey {
  of(row: FieldRow): string;
  /** Gives a result the key that the user sees. */
  show(result: Result): Result;
}

/** One field is its own text, with `""` for null; several are a JSON array. Undefined for no fields. */
export function rowKey(parts: readonly ((row: FieldRow) => string)[]): RowKey | undefined {
  const [first, ...others] = parts;
  if (first === undefined) return undefined;
  if (others.length === 0) {
    return { of: first, show: (result) => (result.key === "" ? { ...result, key: null } : result) };
  }
  return {
    of(row) {
      let key = `[${partText(first(row))}`;
      for (const part of others) key += `,${partText(part(row))}`;
      return `${key}]`;
    },
    show: (result) => ({ ...result, key: JSON.parse(result.key as string) }),
  };
}

function partText(text: string): string {
  return text === "" ? "null" : JSON.stringify(text);
}
