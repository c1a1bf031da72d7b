import { BlockList, isIPv6 } from "node:net";
import { MillraceError } from "../model/errors.js";

export interface Address {
  /** An IPv6 address is without its brackets. */
  readonly host: string;
  readonly port: number;
}

const SPELLING = /^(?:\[(?<ipv6>[^\]]+)\]|(?<name>\w[\w.-]*)):(?<port>\d{1,5})$/;
const MAX_PORT = 65_535;

export function parseAddress(text: string): Address {
  const { ipv6, name, port } = SPELLING.exec(text)?.groups ?? {};
  const host = ipv6 !== undefined && isIPv6(ipv6) ? ipv6 : name;
  if (host === undefined || Number(port) > MAX_PORT) {
    const form = `write HOST:PORT with a port up to ${MAX_PORT}, such as 127.0.0.1:7400 or [::1]:7400`;
    throw new MillraceError("FIX_USAGE", `${JSON.stringify(text)} is not an address; ${form}`);
  }
  return { host, port: Number(port) };
}

export function addressText({ host, port }: Address): string {
  return host.includes(":") ? `[${host}]:${port}` : `${host}:${port}`;
}

export function isLoopback(ip: string): boolean {
  const loopback = new BlockList();
  loopback.addSubnet("127.0.0.0", 8);
  loopback.addAddress("::1", "ipv6");
  return loopback.check(ip, ip.includes(":") ? "ipv6" : "ipv4");
}
