import type { Cluster } from "./cluster.js";
import type { Machine } from "./machine.js";
import type { Random } from "./random.js";

const HOUR_MS = 3_600_000;

type Fault = (target: { machine: Machine; cluster: Cluster; random: Random }) => void;

const failNextWrite =
  (device: "store" | "sink"): Fault =>
  ({ machine }) => {
    if (machine.life) machine.life.failing = device;
  };

/** What can strike a machine. Lost, repeated and late messages are the network's own doing. */
export const FAULTS = {
  crash: ({ machine }) => machine.life?.end("crashes"),
  "crash in mid-step": ({ machine, random }) => machine.life?.crashAfter(random.between(0, 12)),
  "power cut": ({ cluster, random }) => {
    for (const { life } of cluster.machines) if (random.chance(0.7)) life?.end("crashes");
  },
  "orderly restart": ({ machine }) => machine.stop(),
  freeze: ({ machine, random }) => machine.life?.freeze(random.delay(60)),
  "full disk": failNextWrite("store"),
  "broken sink": failNextWrite("sink"),
  "clock jump": ({ machine, random }) => {
    machine.wall.offsetMs += random.pick([-1, 1]) * random.between(1, random.pick([50, 5000, HOUR_MS]));
  },
  partition: ({ machine, cluster, random }) => {
    const names = cluster.machines.map(({ name }) => name);
    const inside = names.filter((name) => name === machine.name || random.chance(0.3));
    const outside = names.filter((name) => !inside.includes(name));
    const durationMs = random.delay(80);
    const ways = random.pick(["in", "out", "both"]);
    if (ways !== "in") cluster.wires.cut(inside, outside, durationMs);
    if (ways !== "out") cluster.wires.cut(outside, inside, durationMs);
  },
} satisfies Record<string, Fault>;
