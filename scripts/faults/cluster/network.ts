import { execFileSync, spawnSync } from "node:child_process";
import { randomInt } from "node:crypto";

const SUBNETS = 250;
/** Frames for this address reach nobody, so a sender hears nothing back, as when a cable is cut. */
const NOBODY = { host: 254, hardware: "02:00:00:00:00:01" };
const NOWHERE_TABLE = 7;
const FAULT_RULES = 10;

/** Which packets a host loses. With a port, only TCP for that port. */
export type Loss = ({ readonly to: string } | { readonly from: string }) & { readonly port?: number };

/** Why no namespace can be made here, if that is so. */
export function namespaceObstacle(): string | undefined {
  if (process.getuid?.() !== 0) return "making network namespaces takes root";
  const name = `millrace-probe-${process.pid}`;
  const { error, status, stderr } = spawnSync("ip", ["netns", "add", name], { encoding: "utf8" });
  if (error) return "making network namespaces takes Linux, and the ip command of iproute2";
  if (status !== 0) return `no network namespace can be made: ${stderr.trim()}`;
  ip(`netns delete ${name}`);
  return undefined;
}

/**
 * Hosts that are network namespaces, on a bridge that leads nowhere else. This process reaches them through the bridge.
 * Faults are made inside a host, so no route or rule of the machine's own is touched.
 */
export class Network {
  readonly hosts: Host[] = [];
  /** The bridge has two addresses, so that a host can lose the database and keep its clients. */
  readonly databaseIp: string;
  readonly #undoing: string[] = [];

  constructor(hostCount: number) {
    process.on("exit", this.remove);
    try {
      const subnet = this.#claimSubnet();
      const [bridge, prefix] = [`millrace${subnet}`, `10.213.${subnet}`];
      this.databaseIp = `${prefix}.2`;
      ip(`address add ${prefix}.1/24 dev ${bridge}`, `address add ${prefix}.2/24 dev ${bridge}`);
      ip(`link set dev ${bridge} up`);
      while (this.hosts.length < hostCount) this.#addHost(bridge, prefix);
    } catch (error) {
      this.remove();
      throw error;
    }
  }

  readonly remove = (): void => {
    process.off("exit", this.remove);
    for (const command of this.#undoing.splice(0).reverse()) spawnSync("ip", command.split(" "));
  };

  /** Making the bridge is the claim, so that rigs can run side by side. */
  #claimSubnet(): number {
    const routes = ip("route show table all");
    let refusal: unknown = new Error("every subnet of 10.213.0.0/16 is in use");
    for (let [n, first] = [0, randomInt(SUBNETS)]; n < SUBNETS; n++) {
      const subnet = (first + n) % SUBNETS;
      const isRouted = /^\d/m.test(ip(`route show match 10.213.${subnet}.0/24`));
      if (isRouted || routes.includes(`10.213.${subnet}.`)) continue;
      try {
        // With a hardware address of its own, it does not take another when a host is added.
        ip(`link add name millrace${subnet} address 02:00:00:00:00:02 type bridge`);
        this.#undoing.push(`link delete dev millrace${subnet}`);
        return subnet;
      } catch (error) {
        refusal = error;
      }
    }
    throw refusal;
  }

  #addHost(bridge: string, prefix: string): void {
    const host = new Host(`${bridge}-${this.hosts.length}`, `${prefix}.${10 + this.hosts.length}`);
    const { name } = host;
    ip(`netns add ${name}`);
    this.#undoing.push(`netns delete ${name}`);
    ip(`link add name ${name} type veth peer name eth0 netns ${name}`);
    // A namespace outlives its name for as long as it has a socket that is closing.
    this.#undoing.push(`link delete dev ${name}`);
    ip(`link set dev ${name} master ${bridge} up`);
    host.configure(
      "link set dev lo up",
      `address add ${host.ip}/24 dev eth0`,
      "link set dev eth0 up",
      `neighbour add ${prefix}.${NOBODY.host} lladdr ${NOBODY.hardware} nud permanent dev eth0`,
      `route add default via ${prefix}.${NOBODY.host} table ${NOWHERE_TABLE}`,
      // A fault's rules must come before the one that delivers packets to the host itself.
      `rule add preference ${FAULT_RULES + 1} lookup local`,
      "rule delete preference 0",
    );
    this.hosts.push(host);
  }
}

export class Host {
  readonly name: string;
  readonly ip: string;

  constructor(name: string, ip: string) {
    this.name = name;
    this.ip = ip;
  }

  /** The words that run a program on this host. It keeps their process id. */
  get launcher(): string[] {
    return ["ip", "netns", "exec", this.name];
  }

  /** Drops packets with no word to either end, until what it returns is called. */
  lose(...losses: readonly Loss[]): () => void {
    const rules = losses.map((loss) => {
      const port = loss.port === undefined ? "" : ` ipproto tcp dport ${loss.port}`;
      return "to" in loss
        ? `preference ${FAULT_RULES} iif lo to ${loss.to}${port} lookup ${NOWHERE_TABLE}`
        : `preference ${FAULT_RULES} iif eth0 from ${loss.from}${port} blackhole`;
    });
    this.configure(...rules.map((rule) => `rule add ${rule}`));
    return () => this.configure(...rules.map((rule) => `rule delete ${rule}`));
  }

  configure(...commands: readonly string[]): void {
    execFileSync("ip", ["-netns", this.name, "-batch", "-"], { input: commands.join("\n"), stdio: "pipe" });
  }
}

function ip(...commands: readonly string[]): string {
  return execFileSync("ip", ["-batch", "-"], { input: commands.join("\n"), encoding: "utf8", stdio: "pipe" });
}
