let heapGrowingPercent = 100;

/** Sets how far the heap may outgrow what is live before it is collected, in place of the usual 100%. */
export function letHeapGrow(percent: number): void {
  heapGrowingPercent = percent;
  void import("node:v8").then((v8) => v8.setFlagsFromString(`--heap-growing-percent=${heapGrowingPercent}`));
}

/** What the command and its workers both need, before any of a user's code runs. */
export function prepareProcess(): void {
  // The library's frames lie between a user's own, and must not crowd them out of a stack.
  Error.stackTraceLimit = 50;
  // A sink hears of its own failed writes, and losing the reader of our messages is no reason to stop a job.
  for (const stream of [process.stdout, process.stderr]) stream.on("error", () => {});
  // On a large machine V8 lets the heap grow to four times what is live before it collects. The flag is set late,
  // because changing one makes Node compile its own modules afresh, which a short run would feel.
  setTimeout(() => letHeapGrow(heapGrowingPercent), 500).unref();
}
