import { readFile } from "node:fs/promises";
import { nodeOf } from "../engine/layout.js";
import { MillraceError, messageOf } from "../model/errors.js";
import type { Topology } from "../model/topology.js";
import { addressText, parseAddress } from "../rpc/address.js";

/** Where the nodes of a job are. Every node is given the same. */
export interface NodeConfig {
  /** Each node's HOST:PORT, by its name. */
  readonly nodes: ReadonlyMap<string, string>;
  /** Each stage that names no node is a node of its own, under its own name. */
  readonly isolate: boolean;
}

const EXAMPLE = '{ "nodes": { "main": "10.0.0.1:7400", "count": "10.0.0.2:7400" } }';

/** Reads a config file, and checks that it names just the nodes that the pipeline has. */
export async function readNodeConfig(path: string, topology: Topology): Promise<NodeConfig> {
  const refuse = (problem: string): never => {
    throw new MillraceError("FIX_USAGE", `${path}: ${problem}`);
  };
  const text = await readFile(path, "utf8").catch((error: unknown) => refuse(`cannot be read (${messageOf(error)})`));
  let parsed: unknown;
  try {
    parsed = JSON.parse(text.replace(/^\uFEFF/, ""));
  } catch (error) {
    refuse(`is not JSON (${messageOf(error)}); write it like ${EXAMPLE}`);
  }
  if (!isObject(parsed)) return refuse(`must hold an object, like ${EXAMPLE}`);
  const { nodes, isolate = false, ...others } = parsed;
  for (const field of Object.keys(others)) refuse(`"${field}" is no field; there are "nodes" and "isolate"`);
  if (typeof isolate !== "boolean") return refuse("isolate: must be true or false");
  if (!isObject(nodes)) return refuse(`nodes: must give each node's address by its name, like ${EXAMPLE}`);

  const addresses = new Map<string, string>();
  const real = new Set(topology.stages.map((stage) => nodeOf(stage, isolate)));
  const listed = `the pipeline's nodes are ${[...real].join(", ")}`;
  for (const [name, given] of Object.entries(nodes)) {
    if (!real.has(name)) {
      const isStage = !isolate && topology.stages.some((stage) => stage.name === name);
      refuse(`nodes.${name}: ${listed}${isStage ? '; "isolate": true makes a node of each stage' : ""}`);
    }
    try {
      addresses.set(name, checkedAddress(given, addresses));
    } catch (error) {
      refuse(`nodes.${name}: ${messageOf(error)}`);
    }
  }
  for (const name of real) if (!addresses.has(name)) refuse(`nodes.${name}: is missing; ${listed}`);
  return { nodes: addresses, isolate };
}

function checkedAddress(given: unknown, others: ReadonlyMap<string, string>): string {
  if (typeof given !== "string") throw new TypeError('must be an address, such as "10.0.0.1:7400"');
  const address = parseAddress(given);
  if (address.port === 0) throw new RangeError("its peers cannot find a node on port 0; choose a port");
  const text = addressText(address);
  for (const [name, other] of others)
    if (other === text) throw new RangeError(`${text} is also the address of ${name}`);
  return text;
}

function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}
