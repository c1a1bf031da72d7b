import { MillraceError, messageOf } from "../../model/errors.js";

const MASK = "***";
/** Up to the last `@` before the query, since a password may hold an unescaped `@` or `/`. */
const USER_AND_PASSWORD = /^([a-z][a-z\d+.-]*:\/\/[^:/?#]*):([^?]*)@/is;
/** A password with an unescaped `?`. What follows a port is a path or a query, whose values may hold `@`. */
const USER_AND_ODD_PASSWORD = /^([a-z][a-z\d+.-]*:\/\/[^:/?#[]*):(?!\d*[/?,])(.*)@/is;
const SECRET_PARAMETER = /([?&][^=&]*(?:pass|pwd|secret|token|credential|signature|api[-_]?key)[^=&]*)=([^&]*)/gi;

/**
 * A URL that is fit to show. It need not be well formed: a wrong one is what an error quotes.
 *
 * @example
 * maskUrl("postgres://ada:hunter2@db/bills"); // postgres://ada:***@db/bills
 */
export function maskUrl(url: string): string {
  return url.replace(passwordPattern(url), `$1:${MASK}@`).replace(SECRET_PARAMETER, `$1=${MASK}`);
}

/** The password of a URL and the values of its parameters with names like `password` or `token`, as written. */
export function secretsInUrl(url: string): string[] {
  const password = passwordPattern(url).exec(url)?.[2];
  const parameters = [...url.matchAll(SECRET_PARAMETER)].map((match) => match[2]);
  return [password, ...parameters].filter((secret): secret is string => Boolean(secret));
}

function passwordPattern(url: string): RegExp {
  return USER_AND_ODD_PASSWORD.test(url) ? USER_AND_ODD_PASSWORD : USER_AND_PASSWORD;
}

/**
 * Keeps secrets out of what a client library or a server says. They are held where `console.log` does not look.
 *
 * @example
 * const secrets = new Secrets([...secretsInUrl(url), process.env.PGPASSWORD]);
 * throw secrets.error("FIX_OUTPUT", `cannot reach ${maskUrl(url)}`, cause);
 */
export class Secrets {
  readonly #spellings: readonly string[];

  constructor(secrets: Iterable<string | undefined>) {
    const spellings = [...secrets].flatMap((secret) => (secret ? spellingsOf(secret) : []));
    // Longest first, or masking one that is part of another would leave the rest of that one.
    this.#spellings = [...new Set(spellings)].sort((a, b) => b.length - a.length);
  }

  mask(text: string): string {
    return this.#spellings.reduce((masked, secret) => masked.replaceAll(secret, MASK), text);
  }

  /** `WHAT: the cause's message; ADVICE`. The cause is not attached: clients hang their options on their errors. */
  error(code: MillraceError["code"], what: string, cause: unknown, advice?: string): MillraceError {
    return new MillraceError(code, `${what}: ${this.mask(messageOf(cause))}${advice ? `; ${advice}` : ""}`);
  }
}

function spellingsOf(secret: string): string[] {
  const spellings = [secret, encodeURIComponent(secret.toWellFormed()), JSON.stringify(secret).slice(1, -1)];
  try {
    return [...spellings, decodeURIComponent(secret)];
  } catch {
    return spellings;
  }
}
