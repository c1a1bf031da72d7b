/** How a worker takes part in a cluster. */
export interface ClusterOptions {
  /** Of the database. */
  readonly url: string;
  /** The HOST:PORT at which other workers reach this one, if not where it listens. Port 0 means that same port. */
  readonly advertise?: string | undefined;
  /** What the worker is shown as. By default its address. */
  readonly name?: string | undefined;
  readonly leaseMs: number;
  /** Each shard has a second worker follow its log. The worker that joined last decides. */
  readonly standby: boolean;
  /** An `s3://` URL, for a new job. */
  readonly snapshots?: string | undefined;
  readonly snapshotEveryBytes: number;
}

export interface WorkerOptions extends ClusterOptions {
  /** How long a shard must be behind for autoscaling to split it. */
  readonly patienceMs: number;
}
