const CHECK_INTERVAL_MS = 50;

/**
 * Waits for a call that was passed on to `address`, unless `whereNow` names another first. A process that hangs does not
 * close its sockets, and its successor is known sooner than pings would give it up.
 */
export function unlessMoved<T>(
  call: Promise<T>,
  address: string,
  whereNow: () => string | undefined,
  failure: () => Error,
): Promise<T> {
  let check: NodeJS.Timeout | undefined;
  return new Promise<T>((resolve, reject) => {
    check = setInterval(() => {
      if ((whereNow() ?? address) !== address) reject(failure());
    }, CHECK_INTERVAL_MS).unref();
    call.then(resolve, reject);
  }).finally(() => clearInterval(check));
}
