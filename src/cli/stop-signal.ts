/** Aborted by SIGINT or SIGTERM. The same signal again ends the process, as it would by default. */
export function stopSignal(): AbortSignal {
  const stopping = new AbortController();
  for (const name of ["SIGINT", "SIGTERM"]) process.once(name, () => stopping.abort());
  return stopping.signal;
}
