/** Like `JSON.stringify`, but an infinite watermark is `1e999` or `-1e999`, which `JSON.parse` reads back as it was. */
export function vitalsJson(value: unknown): string {
  if (value === Number.POSITIVE_INFINITY) return "1e999";
  if (value === Number.NEGATIVE_INFINITY) return "-1e999";
  if (typeof value !== "object" || value === null) return JSON.stringify(value) ?? "null";
  if (Array.isArray(value)) return `[${value.map(vitalsJson).join(",")}]`;
  const members = Object.entries(value).filter(([, member]) => member !== undefined);
  return `{${members.map(([name, member]) => `${JSON.stringify(name)}:${vitalsJson(member)}`).join(",")}}`;
}
