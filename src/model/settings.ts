/**
 * The options that give a stage's stored state its meaning, in words that a user would recognise:
 * `{ window: "tumbling 10s" }`. They are stored with the job, and a run with other settings is refused.
 */
export type Settings = Readonly<Record<string, string>>;
