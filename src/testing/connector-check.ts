/**
 * One thing that a source or sink must do, to be run as a test.
 *
 * @example
 * test(check.name, async () => void (await check.run()));
 */
export interface ConnectorCheck {
  readonly name: string;
  /** Rejects with what the connector did wrong. */
  run(): Promise<"passed" | "skipped">;
}
