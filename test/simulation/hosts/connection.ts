import type { Premises } from "../../../src/cluster/members/premises.js";
import { Outage } from "../../../src/cluster/outage.js";
import type { JobDefinition } from "../../../src/runtime/cluster/definition.js";
import type { Life } from "../life.js";
import type { Site } from "./site.js";

/** Its name on the network. */
export const DATABASE = "database";

/** One worker's way to the database. A request may be lost, lose its reply, or arrive long after it was given up. */
export class Connection {
  readonly #site: Site;
  readonly #life: Life;

  constructor(site: Site, life: Life) {
    this.#site = site;
    this.#life = life;
  }

  get stores(): Pick<Premises<JobDefinition>, "registry" | "log" | "blobs"> {
    const remote = new Proxy(this.#site.database, {
      get:
        (database, method: string) =>
        (...values: unknown[]) =>
          this.request(method, () => Reflect.get(database, method).apply(database, values)),
    });
    return { registry: remote, log: remote, blobs: remote };
  }

  request(method: string, execute: () => Promise<unknown>): Promise<unknown> {
    const [life, { world, plan, wires, mishapChance }] = [this.#life, this.#site];
    const { random } = world;
    const isCut = (from: string, to: string): boolean => wires.cutUntil(from, to) > world.time;
    return new Promise((resolve, reject) => {
      this.#site.onRequest(life.host, method);
      if (!life.act()) return;
      /** The connection is reset, or hangs until it times out. */
      const giveUp = (what: string): void => {
        world.trace?.(life.host, `${method}: ${what}`);
        world.count(method === "append" || method === "take" ? `${method}: ${what}` : what);
        life.after(random.chance(0.8) ? random.delay(5) : plan.leaseMs / 2, () => reject(new Outage(what)));
      };
      const arrive = async (): Promise<void> => {
        const reply = await execute();
        if (isCut(DATABASE, life.host) || random.chance(mishapChance)) giveUp("reply is lost");
        else life.after(random.delay(plan.databaseMs), () => resolve(reply));
      };
      if (!isCut(life.host, DATABASE) && !random.chance(mishapChance)) {
        world.after(random.delay(plan.databaseMs), arrive);
      } else if (random.chance(0.5)) {
        giveUp("request is lost");
      } else {
        giveUp("request comes late");
        const departure = Math.max(world.time, wires.cutUntil(life.host, DATABASE));
        world.at(departure + random.fraction() * random.pick([30, 300, 2 * plan.leaseMs]), execute);
      }
    });
  }
}
