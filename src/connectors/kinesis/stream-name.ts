import { misuse } from "../../model/options.js";

const NAME_OR_ARN = /^(?:arn:aws[\w-]*:kinesis:[\w-]+:\d{12}:stream\/)?[\w.-]{1,128}$/;

export function checkStreamName(owner: string, stream: string): void {
  if (typeof stream === "string" && NAME_OR_ARN.test(stream)) return;
  throw misuse(owner, "name the stream by its ARN, or by its name: up to 128 letters, digits, `_`, `.` and `-`");
}

/** The same whether it is named by its ARN or not. */
export function shortName(stream: string): string {
  return stream.slice(stream.lastIndexOf("/") + 1);
}

export function streamLabel(stream: string): string {
  return `the Kinesis stream "${shortName(stream)}"`;
}
