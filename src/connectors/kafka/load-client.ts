import type { KafkaClient } from "./client.js";
import type { Cluster, Properties } from "./cluster.js";

/** `writing` holds the properties that are for producers only. */
export type ClientLoader = (cluster: Cluster, writing?: Properties) => Promise<KafkaClient>;

export const loadClient: ClientLoader = async (cluster, writing) =>
  (await import("./confluent/index.js")).confluentClient(cluster, writing);
