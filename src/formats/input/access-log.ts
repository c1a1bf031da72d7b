import { Fault } from "./fault.js";
import type { Cell } from "./record-reader.js";

export const LOG_COLUMNS = "client user time method path protocol status bytes referrer agent".split(" ");

const QUOTED = String.raw`"([^"\\]*(?:\\.[^"\\]*)*)"`;
/** It is told from a client by its port, or by the dash of the identity that comes one field later. */
const VIRTUAL_HOST = String.raw`[^\s:]+:\d+ (?!- )|[^\s,]+ (?=\S+ - |\S+, )`;
/** Behind proxies, it is the list of X-Forwarded-For. */
const CLIENT = String.raw`(?:[^\s,]+, ){0,16}\S+`;
/** The common and combined formats. A virtual host may come first, and further fields may follow the agent. */
const LINE = new RegExp(
  String.raw`^(?:${VIRTUAL_HOST})?(${CLIENT}) \S+ (?!- [^[])([^[]+) \[([^\]]+)\] ${QUOTED} (\d{3}|-) (\d{1,15}|-)(?: ${QUOTED} ${QUOTED}(?: .*)?| [^"].*)?$`,
  "s",
);
const REQUEST = /^([A-Z][A-Z_-]*) (.*?)(?: (HTTP\/[\d.]+))?$/s;
/** Servers cap a request's line and headers far below this; the pattern's memory grows with the line. */
const LONGEST_LINE = 256 * 1024;

export function isLogLine(line: string): boolean {
  return line.length <= LONGEST_LINE && LINE.test(line);
}

/** The cells of an Apache or nginx access log's line, in the order of `LOG_COLUMNS`. A `-` is null. */
export function logCells(line: string): Cell[] {
  const match = line.length <= LONGEST_LINE ? LINE.exec(line) : null;
  if (!match) throw new Fault("not an access log line in the common or combined format");
  const [, client, user, time, request, status, bytes, referrer, agent] = match;
  // What a confused client sent in place of a request is kept as the path.
  const [, method, path, protocol] = REQUEST.exec(request!) ?? [request, undefined, request, undefined];
  return [
    text(client),
    text(user),
    text(time),
    text(method),
    text(path),
    text(protocol),
    status === "-" ? null : Number(status),
    bytes === "-" ? null : Number(bytes),
    text(referrer),
    text(agent),
  ];
}

function text(cell: string | undefined): string | null {
  return cell === undefined || cell === "-" ? null : cell;
}
