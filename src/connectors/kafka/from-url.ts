import { misuse } from "../../model/options.js";
import type { Sink } from "../../model/sink.js";
import type { Source } from "../../model/source.js";
import { maskUrl } from "../kit/secrets.js";
import type { MessageSourceOptions } from "../kit/source-options.js";
import { UrlQuery } from "../url-query.js";
import type { KafkaAccess } from "./cluster.js";
import { kafkaSink } from "./sink.js";
import { kafkaSource } from "./source.js";

/** `URL` cannot hold a list of hosts. */
const FORM = /^kafka:\/\/([^/?@]+)\/([^/?]+)(?:\?|$)/i;
const ACCESS = ["tls", "ca", "cert", "key", "sasl"];

/** `kafka://BROKERS/TOPICS?from=latest&group=NAME`. The login comes from the environment. */
export function kafkaSourceFromUrl<T>(url: string, options: MessageSourceOptions<T>): Source<T> {
  const [brokers, topics] = brokersAndTopics(url);
  const query = new UrlQuery(url, ["from", "group", "skipLost", "tombstones", ...ACCESS]);
  return kafkaSource<T>(brokers, topics.split(","), {
    ...options,
    ...accessIn(query),
    from: query.startingPoint("from"),
    group: query.text("group"),
    skipLost: query.flag("skipLost"),
    tombstones: query.text("tombstones"),
  });
}

/** `kafka://BROKERS/TOPIC?compression=zstd`. */
export function kafkaSinkFromUrl<T>(url: string): Sink<T> {
  const [brokers, topic] = brokersAndTopics(url);
  const query = new UrlQuery(url, ["compression", "transactionalId", "maxMessageBytes", "lastBatch", ...ACCESS]);
  return kafkaSink<T>(brokers, topic, {
    ...accessIn(query),
    compression: query.text("compression"),
    transactionalId: query.text("transactionalId"),
    maxMessageBytes: query.number("maxMessageBytes"),
    lastBatch: query.number("lastBatch"),
  });
}

function brokersAndTopics(url: string): [brokers: string, topics: string] {
  const [, brokers, topics] = FORM.exec(url) ?? [];
  if (brokers && topics) return [brokers, topics];
  throw misuse(maskUrl(url), "expected kafka://HOST:PORT/TOPIC; a login goes in KAFKA_USERNAME and KAFKA_PASSWORD");
}

function accessIn(query: UrlQuery): KafkaAccess {
  const files = { ca: query.text("ca"), cert: query.text("cert"), key: query.text("key") };
  const mechanism = query.text<NonNullable<KafkaAccess["sasl"]>["mechanism"]>("sasl");
  const tls = query.flag("tls");
  return {
    tls: Object.values(files).some(Boolean) ? files : tls,
    sasl: mechanism === undefined ? undefined : { mechanism },
  };
}
