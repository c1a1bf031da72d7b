import type { Random } from "../random.js";
import { DATABASE } from "./connection.js";
import type { Host } from "./host.js";
import type { Site } from "./site.js";

const MOST_HOSTS = 7;

/** `durationMs` may be less than the lease or more. */
type Fault = (target: { site: Site; host: Host; random: Random; durationMs: number }) => void;

const partition =
  (from: "peers" | "database" | "all", ways: "both" | "one"): Fault =>
  ({ site, host, random, durationMs }) => {
    const peers = site.hosts.filter((other) => other !== host).map(({ name }) => name);
    const others = { peers, database: [DATABASE], all: [...peers, DATABASE] }[from];
    const way = ways === "both" ? ways : random.pick(["in", "out"]);
    if (way !== "in") site.wires.cut([host.name], others, durationMs);
    if (way !== "out") site.wires.cut(others, [host.name], durationMs);
  };

/** What can strike a cluster. Lost and late requests are the connections' own doing. */
export const SITE_FAULTS = {
  "kill, keeping the disk": ({ host }) => host.kill(),
  "kill, deleting the disk": ({ host }) => host.destroy(),
  "kill in mid-step": ({ host, random }) => host.worker?.life.crashAfter(random.between(0, 30)),
  "kill the leader": ({ site }) => site.leader?.kill(),
  "lose every host": ({ site }) => {
    for (const host of site.hosts) host.destroy();
  },
  pause: ({ host, durationMs }) => host.worker?.life.freeze(durationMs),
  "pause past the lease": ({ site, host, durationMs }) => host.worker?.life.freeze(site.plan.leaseMs + durationMs),
  // As when a virtual machine is suspended: by its own timers, its lease has not run out.
  "pause, with its clock stopped": ({ site: { database, plan }, host: { worker } }) => {
    const row = database.workers.get(worker?.id ?? "");
    if (row) row.expiresAt -= plan.leaseMs;
    worker?.life.freeze(0.7 * plan.leaseMs);
  },
  "partition from peers": partition("peers", "both"),
  "partition from peers, one way": partition("peers", "one"),
  "partition from the database": partition("database", "both"),
  "partition from the database, one way": partition("database", "one"),
  "partition from everything": partition("all", "both"),
  "database away": ({ site, durationMs }) => {
    const hosts = Array.from({ length: MOST_HOSTS }, (_, number) => `host-${number}`);
    site.wires.cut(hosts, [DATABASE], durationMs);
    site.wires.cut([DATABASE], hosts, durationMs);
  },
  "database's clock jumps": ({ site, random, durationMs }) => {
    site.databaseClock.offsetMs += random.pick([-1, 1]) * durationMs;
  },
  "host's clock jumps": ({ host, random }) => {
    host.wall.offsetMs += random.pick([-1, 1]) * random.between(1, random.pick([5000, 3_600_000]));
  },
  drain: ({ host }) => host.drain(),
  join: ({ site }) => {
    if (site.hosts.length < MOST_HOSTS) site.addHost();
  },
  "operator drains and resumes": ({ site: { world, database }, host, durationMs }) => {
    const setDrained = (isDrained: boolean): unknown => Object.assign(database.workers.get(id) ?? {}, { isDrained });
    const id = host.worker?.id ?? "";
    setDrained(true);
    world.after(durationMs, () => setDrained(false));
  },
  "operator pauses and resumes": ({ site: { world, database }, durationMs }) => {
    database.job.isPaused = true;
    world.after(durationMs, () => Object.assign(database.job, { isPaused: false }));
  },
} satisfies Record<string, Fault>;

export type SiteFault = keyof typeof SITE_FAULTS;
