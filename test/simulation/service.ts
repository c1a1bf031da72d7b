import { jsonText } from "../../src/formats/output/json-text.js";
import type { RemoteComputation, RemoteConnection } from "../../src/model/remote.js";
import type { AnyComputation } from "../../src/model/topology.js";
import { runBatch } from "../../src/rpc/computation/batch-runner.js";
import { fromExactJsonText } from "../../src/rpc/json-value.js";
import type { Life } from "./life.js";
import type { Wires } from "./network.js";

/** Short enough that some replies come after their call has been given up. */
const TIMEOUT_LATENCIES = 20;

/** The computation as a remote stage. Calls to its service share the network's weather. */
export function served(
  computation: AnyComputation,
  life: Life,
  wires: Wires,
): RemoteComputation<unknown, unknown, Record<string, unknown>> {
  const { world, shard } = life;
  const call: RemoteConnection["call"] = async (batch) => {
    const { latencyMs, replyDropChance } = wires.weather;
    world.trace?.(shard, `calls the service of ${batch.stage} for ${batch.keys.map(({ key }) => key)}`);
    life.act();
    await life.wait(latencyMs);
    const reply = runBatch(computation, batch);
    await life.wait(latencyMs);
    if (!world.random.chance(replyDropChance)) return reply;
    world.count("remote reply is lost");
    return world.random.chance(0.5) ? { remedy: "retry", reason: "the link broke" } : new Promise(() => {});
  };
  return {
    ordered: computation.ordered,
    processRecord: () => world.fail(shard, "ran a remote stage's handler itself"),
    remoteService: {
      address: "service",
      timeoutMs: Math.ceil(TIMEOUT_LATENCIES * wires.weather.latencyMs),
      toJson: jsonText,
      fromJson: fromExactJsonText,
      connect: () => ({ call, close() {} }),
    },
  };
}
