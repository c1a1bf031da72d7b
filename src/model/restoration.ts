/** The restore by which a job went back to a backup, leaving behind whatever it had done since. */
export interface Restoration {
  /** How many restores the job's state has come through, this one included. */
  readonly count: number;
  readonly backupId: string;
  /** When the backup was taken, by the wall clock. */
  readonly takenMs: number;
  /**
   * What the user lets a sink do with a destination that is not as it was at the backup: nothing but refuse it, take
   * back what was written since, or go on in a new one.
   */
  readonly outputs: "keep" | "rewind" | "new";
}
