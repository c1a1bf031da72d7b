import type { Clock } from "../../engine/clock.js";
import type { Ack, Network, Peer } from "../../engine/network.js";

/**
 * Among a cluster's shards a refusal is not final: either end may be an owner that has been replaced and does not know
 * it yet. So the sender tries again, and only a refusal that outlasts `patienceMs` is reported.
 */
export function patientNetwork(
  network: Network,
  { clock, patienceMs, warn }: { readonly clock: Clock; readonly patienceMs: number; warn(message: string): void },
): Network {
  /** By channel, since when it has been refused. Infinite once that has been reported. */
  const refusedAt = new Map<string, number>();
  return {
    listen: (shard, accept) => network.listen(shard, accept),
    connect(shard, hello, peer): ReturnType<Network["connect"]> {
      const patient: Peer<Ack> = {
        receive(ack): void {
          refusedAt.delete(hello.channel);
          peer.receive(ack);
        },
        closed(refusal): void {
          if (refusal !== undefined) {
            const since = refusedAt.get(hello.channel) ?? clock.now();
            const isOverdue = clock.now() - since > patienceMs;
            if (isOverdue) warn(`shard ${shard} keeps refusing ${hello.channel}: ${refusal}`);
            refusedAt.set(hello.channel, isOverdue ? Number.POSITIVE_INFINITY : since);
          }
          peer.closed();
        },
      };
      return network.connect(shard, hello, patient);
    },
  };
}
