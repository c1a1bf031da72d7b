import type { Sink } from "../../model/sink.js";
import type { Source } from "../../model/source.js";
import { maskUrl } from "../kit/secrets.js";
import type { MessageSourceOptions } from "../kit/source-options.js";
import { misuse } from "../../model/options.js";
import { instantIn } from "../url-instant.js";
import type { KafkaAccess } from "./cluster.js";
import { type KafkaSinkOptions, kafkaSink } from "./sink.js";
import { type KafkaSourceOptions, kafkaSource } from "./source.js";

const FORM = /^kafka:\/\/([^/?@]+)\/([^/?]+)(?:\?(.*))?$/is;
const ACCESS = ["tls", "ca", "cert", "key", "sasl"];

/** `kafka://BROKERS/TOPICS?from=latest&group=NAME`. The login comes from the environment. */
export function kafkaSourceFromUrl<T>(url: string, options: MessageSourceOptions<T>): Source<T> {
  const parts = new KafkaUrl(url, ["from", "group", "skipLost", "tombstones"]);
  return kafkaSource<T>(parts.brokers, parts.topics.split(","), {
    ...options,
    ...parts.access(),
    from: parts.start(),
    group: parts.text("group"),
    skipLost: parts.flag("skipLost"),
    tombstones: parts.text("tombstones") as KafkaSourceOptions["tombstones"],
  });
}

/** `kafka://BROKERS/TOPIC?compression=zstd`. */
export function kafkaSinkFromUrl<T>(url: string): Sink<T> {
  const parts = new KafkaUrl(url, ["compression", "transactionalId", "maxMessageBytes", "lastBatch"]);
  return kafkaSink<T>(parts.brokers, parts.topics, {
    ...parts.access(),
    compression: parts.text("compression") as KafkaSinkOptions["compression"],
    transactionalId: parts.text("transactionalId"),
    maxMessageBytes: parts.number("maxMessageBytes"),
    lastBatch: parts.number("lastBatch"),
  });
}

/** `URL` cannot hold a list of hosts. Values are checked by the options that they become. */
class KafkaUrl {
  readonly brokers: string;
  readonly topics: string;
  readonly #shown: string;
  readonly #query: URLSearchParams;

  constructor(url: string, own: readonly string[]) {
    const [, brokers, topics, query] = FORM.exec(url) ?? [];
    this.#shown = maskUrl(url);
    if (!brokers || !topics) {
      throw misuse(this.#shown, "expected kafka://HOST:PORT/TOPIC; a login goes in KAFKA_USERNAME and KAFKA_PASSWORD");
    }
    this.brokers = brokers;
    this.topics = topics;
    this.#query = new URLSearchParams(query);
    const names = [...own, ...ACCESS];
    for (const name of this.#query.keys()) {
      if (!names.includes(name))
        throw misuse(this.#shown, `there is no parameter "${name}"; they are ${names.join(", ")}`);
      if (this.#query.getAll(name).length > 1) throw misuse(this.#shown, `"${name}" is given twice`);
    }
  }

  text(name: string): string | undefined {
    return this.#query.get(name) ?? undefined;
  }

  number(name: string): number | undefined {
    const text = this.text(name);
    if (text === undefined) return undefined;
    return /^\d+$/.test(text) ? Number(text) : Number.NaN;
  }

  flag(name: string): boolean {
    const text = this.text(name) ?? "false";
    if (text !== "true" && text !== "false") throw misuse(this.#shown, `"${name}" must be true or false`);
    return text === "true";
  }

  access(): KafkaAccess {
    const files = { ca: this.text("ca"), cert: this.text("cert"), key: this.text("key") };
    const mechanism = this.text("sasl") as NonNullable<KafkaAccess["sasl"]>["mechanism"] | undefined;
    const tls = this.flag("tls");
    return {
      tls: Object.values(files).some(Boolean) ? files : tls,
      sasl: mechanism === undefined ? undefined : { mechanism },
    };
  }

  start(): KafkaSourceOptions["from"] {
    const from = this.text("from");
    if (from === undefined || from === "earliest" || from === "latest") return from;
    const time = instantIn(from);
    if (time !== undefined) return { time };
    throw misuse(this.#shown, '"from" must be earliest, latest, or a time such as 2026-03-01T00:00:00Z');
  }
}
