import { setTimeout as sleep } from "node:timers/promises";
import { liveWorker, type ShardEntry } from "../../../src/cluster/members/registry.js";
import { type ClusterRig, LEASE_MS, PORT } from "./rig.js";
import type { Worker } from "./worker.js";

export interface Scene {
  readonly rig: ClusterRig;
  random(): number;
  /** Resolves once a charge that is sent from now on has its receipt. */
  flowing(): Promise<void>;
  /** Has shards split and merged from now until the fault is over. */
  keepMoving(): void;
}

interface Victim {
  readonly worker: Worker;
  /** One that it owns. */
  readonly shard: ShardEntry;
}

/** Each ends with the fault mended, and the job perhaps still recovering. Each throws unless it has had its effect. */
export const FAULTS = {
  async "lost disk"(scene: Scene): Promise<void> {
    const { worker } = await anOwner(scene, ({ trimmedTo }) => trimmedTo > 0);
    await worker.kill();
    worker.deleteDisk();
    // Either the others take over, or it comes back first.
    if (scene.random() < 0.5) await scene.flowing();
    scene.rig.start(worker);
  },

  "dead leader": (scene: Scene): Promise<void> => killLeader(scene, "a leader", () => true),

  async "dead leader in a move"(scene: Scene): Promise<void> {
    scene.keepMoving();
    const isLate = scene.random() < 0.5;
    await killLeader(scene, "a move", ({ isDraft, heldBy }) => (isLate ? !isDraft && !!heldBy : isDraft));
  },

  async "frozen owner"(scene: Scene): Promise<void> {
    const victim = await anOwner(scene);
    victim.worker.signal("SIGSTOP");
    await takeover(scene, victim);
    victim.worker.signal("SIGCONT");
  },

  async "cut from peers"(scene: Scene): Promise<void> {
    const { rig } = scene;
    const { worker } = await anOwner(scene);
    const peers = peersOf(rig, worker).flatMap((ip) => [{ to: ip }, { from: ip }]);
    await forAWhile(scene, rig.hostOf(worker).lose(...peers));
  },

  /** Its peers and clients still reach it, so it goes on as an owner that has been replaced. */
  async "cut from database"(scene: Scene): Promise<void> {
    const { rig } = scene;
    const victim = await anOwner(scene);
    const ip = rig.network.databaseIp;
    const mend = rig.hostOf(victim.worker).lose({ to: ip }, { from: ip });
    await takeover(scene, victim);
    mend();
  },

  async "cut one way"(scene: Scene): Promise<void> {
    const { rig, random } = scene;
    const { worker } = await anOwner(scene);
    const peers = peersOf(rig, worker);
    const ways = {
      "cannot call its peers": peers.map((to) => ({ to, port: PORT })),
      "cannot be called": peers.map((from) => ({ from, port: PORT })),
      "is not heard": [...peers, rig.network.databaseIp].map((to) => ({ to })),
      "hears nothing": [...peers, rig.network.databaseIp].map((from) => ({ from })),
    };
    const [way, losses] = pick(Object.entries(ways), random())!;
    rig.note(`${worker.name} ${way}`);
    await forAWhile(scene, rig.hostOf(worker).lose(...losses));
  },

  async "database restart"(scene: Scene): Promise<void> {
    await scene.rig.postgres.stop();
    await forAWhile(scene, scene.rig.postgres.start);
  },

  async "database crash"(scene: Scene): Promise<void> {
    await scene.rig.postgres.crash();
    await forAWhile(scene, scene.rig.postgres.start);
  },

  /** Connections that carry commits go deaf for good, and no others. So the next commit is stored, and not answered. */
  async "lost reply"(scene: Scene): Promise<void> {
    const { rig } = scene;
    const committers = `SELECT client_port AS port FROM pg_stat_activity
      WHERE client_addr = $1 AND query LIKE '%WITH fence%' AND query_start > clock_timestamp() - interval '1 s'`;
    for (let ports: { port: number }[] = []; ports.length === 0; ) {
      const host = rig.hostOf((await anOwner(scene)).worker);
      ports = await rig.postgres.query<{ port: number }>("postgres", committers, [host.ip]);
      const mend = host.lose(...ports.map(({ port }) => ({ from: rig.network.databaseIp, port })));
      await scene.flowing();
      await scene.flowing();
      mend();
    }
  },

  async drain(scene: Scene): Promise<void> {
    const { worker } = await anOwner(scene);
    await drain(scene.rig, worker);
    await scene.flowing();
    scene.rig.start(worker);
  },

  async "rolling deploy"({ rig }: Scene): Promise<void> {
    rig.release++;
    for (const worker of rig.workers) {
      await rig.lookout.until("every worker to be up", (view) => {
        return new Set(view.workers.flatMap(({ id }) => rig.workerOf(view, id) ?? [])).size === rig.workers.length;
      });
      await drain(rig, worker);
      rig.start(worker);
    }
  },
} as const;

export type ClusterFault = keyof typeof FAULTS;

async function anOwner({ rig, random }: Scene, suits = (_: ShardEntry): boolean => true): Promise<Victim> {
  const choice = random();
  const victim = await rig.lookout.until("an owner to strike", (view) => {
    const victims = view.shards.filter(suits).flatMap((shard) => {
      const worker = rig.workerOf(view, shard.owner);
      return worker ? [{ worker, shard }] : [];
    });
    return pick(victims, choice);
  });
  rig.note(`strikes ${victim.worker.name}, which owns ${victim.shard.name}`);
  return victim;
}

async function killLeader(scene: Scene, what: string, isTime: (shard: ShardEntry) => boolean): Promise<void> {
  const { rig } = scene;
  const { id, worker } = await rig.lookout.until(what, (view) => {
    const worker = rig.workerOf(view, view.job.leader);
    return view.shards.some(isTime) && worker && { id: view.job.leader, worker };
  });
  rig.note(`kills ${worker.name}`);
  await worker.kill();
  await rig.lookout.until("another leader", (view) => view.job.leader !== id && !!liveWorker(view, view.job.leader));
  rig.start(worker);
}

/** Resolves once the victim's lease has run out, and its shard has gone to another worker, or into a move. */
async function takeover({ rig }: Scene, { worker, shard }: Victim): Promise<void> {
  await rig.lookout.until(`${shard.name} to be taken from ${worker.name}`, (view) => {
    const now = view.shards.find(({ id }) => id === shard.id);
    return !liveWorker(view, shard.owner) && (!now || !!liveWorker(view, now.owner));
  });
}

async function drain(rig: ClusterRig, worker: Worker): Promise<void> {
  worker.signal("SIGTERM");
  await rig.lookout.until(`${worker.name} to drain`, () => !worker.isRunning);
}

/** For less than a lease, or more. */
async function forAWhile({ random }: Scene, mend: () => unknown): Promise<void> {
  await sleep((0.2 + 1.5 * random()) * LEASE_MS);
  await mend();
}

function peersOf(rig: ClusterRig, worker: Worker): string[] {
  return rig.workers.filter((other) => other !== worker).map((other) => rig.hostOf(other).ip);
}

function pick<T>(items: readonly T[], choice: number): T | undefined {
  return items[Math.floor(choice * items.length)];
}
