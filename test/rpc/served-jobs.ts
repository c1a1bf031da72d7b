import { setTimeout as sleep } from "node:timers/promises";
import { computation, pipeline } from "millrace";
import { onTestFinished } from "vitest";
import { DEFAULT_LIMITS } from "../../src/engine/host.js";
import { planLayout, shardsOf } from "../../src/engine/layout.js";
import { GrpcNetwork } from "../../src/rpc/channel/grpc-network.js";
import { queryService } from "../../src/rpc/query/service.js";
import { statusService } from "../../src/rpc/status/service.js";
import { ShardGroup } from "../../src/runtime/host/shard-group.js";
import { systemClock } from "../../src/runtime/system-clock.js";
import { createLevelStore, openLevelStore } from "../../src/state/level/level-store.js";
import { ScriptedSource } from "../../src/testing/test-source.js";
import { tempFolder } from "../support/temp-folder.js";
import { calling, serving } from "./servers.js";

/** Keeps each key's last value; `undefined` deletes it. */
export const keepLast = computation({
  processRecord(ctx, { value }) {
    if (value.value === undefined) ctx.state.clear();
    else ctx.state.set(value.value);
  },
});

/** Real shards on LevelDB, each behind a server of its own, as if each were a process. */
export async function servedJob({
  shards = 1,
  build = (keyed) => keyed.process("last", keepLast),
  security = {},
  limits = {},
  wrapStore = (store) => store,
} = {}) {
  const source = new ScriptedSource({ live: true, maxDelay: 0 });
  const app = pipeline("keys");
  build(app.read("in", source).keyBy((record) => record.key));
  const topology = app.topology();
  const layout = planLayout(topology, { shards, isolate: false });
  const folder = tempFolder();
  const addresses = new Map();
  const nodes = new Map();
  let sent = 0;

  async function start(name) {
    const directory = { isLocal: (shard) => shard === name, addressOf: (shard) => addresses.get(shard) };
    const connections = calling(security);
    const network = new GrpcNetwork(directory, connections);
    const store = await openLevelStore(`${folder}/${name}`);
    const plan = { name, topology, layout, network, clock: systemClock, identity: { job: "job", graph: "graph" } };
    const group = new ShardGroup(
      [{ ...plan, store: wrapStore(store), limits: { ...DEFAULT_LIMITS, ...limits } }],
      () => {},
    );
    await group.openSources();
    const job = {
      topology,
      layout,
      directory,
      status: () => group.status(),
      readKeys: (...args) => group.readKeys(...args),
      listKeys: (...args) => group.listKeys(...args),
    };
    const services = [network.service, queryService(job, connections), statusService(job, connections)];
    const server = await serving(services, security);
    addresses.set(name, server.address);
    const running = group.run();
    running.catch(() => {});
    const crash = async () => {
      await group.close();
      network.close();
      await Promise.all([server.close(), store.close()]);
    };
    onTestFinished(crash);
    nodes.set(name, { group, store, running, crash });
  }

  /** Resolves once the first computation has committed every record sent. */
  async function settle() {
    for (;;) {
      const statuses = [...nodes.values()].flatMap(({ group }) => group.status());
      const heads = statuses.flatMap(({ stages }) => stages).filter(({ name }) => name === topology.stages[1].name);
      if (heads.reduce((sum, head) => sum + head.received, 0) === sent) return;
      // A shard that fails ends the wait with its error.
      await Promise.race([sleep(2), ...Array.from(nodes.values(), ({ running }) => running)]);
    }
  }

  function send(entries, timestamp = 1000) {
    for (const [key, value] of entries) source.append("0", { value: { key, value }, timestamp });
    sent += entries.length;
    for (const { group } of nodes.values()) group.wake();
  }

  for (const name of shardsOf(layout)) {
    await createLevelStore(`${folder}/${name}`);
    await start(name);
  }
  const put = (entries, timestamp = undefined) => {
    send(entries, timestamp);
    return settle();
  };
  return { addresses, address: addresses.get("main.0"), nodes, start, send, settle, put };
}

export function numbered(count, prefix = "key") {
  return Array.from({ length: count }, (_, index) => [`${prefix}${index}`, index]);
}
