import { type Cluster, type Properties } from "./cluster.js";
import type { KafkaClient } from "./client.js";

/** `writing` holds the properties that are for producers only. */
export type ClientLoader = (cluster: Cluster, writing?: Properties) => Promise<KafkaClient>;

export const loadClient: ClientLoader = async (cluster, writing) =>
  (await import("./confluent/index.js")).confluentClient(cluster, writing);
