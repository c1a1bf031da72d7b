import { checkOptionNames, misuse } from "../../model/options.js";
import { maskUrl, Secrets } from "../kit/secrets.js";

export type Properties = Readonly<Record<string, string | number | boolean>>;

/**
 * How to reach a Kafka cluster. None of it is stored, so any of it may change between runs.
 *
 * @example
 * kafkaSource("kafka:9093", "clicks", { tls: true, sasl: { mechanism: "scram-sha-512", username, password } })
 */
export interface KafkaAccess {
  /** `true` trusts the system's authorities. Otherwise paths of PEM files; `cert` and `key` are for mutual TLS. */
  readonly tls?:
    | boolean
    | { readonly ca?: string | undefined; readonly cert?: string | undefined; readonly key?: string | undefined }
    | undefined;
  /** By default the login is read from `KAFKA_USERNAME` and `KAFKA_PASSWORD`. */
  readonly sasl?:
    | {
        readonly mechanism: "plain" | "scram-sha-256" | "scram-sha-512";
        readonly username?: string | undefined;
        readonly password?: string | undefined;
      }
    | undefined;
  /** Further librdkafka properties. Those that the guarantees rest on are refused. */
  readonly properties?: Properties | undefined;
}

export const ACCESS_OPTIONS = ["tls", "sasl", "properties"];

export interface Cluster {
  /** A function, so that printing a source or a sink shows no password. */
  properties(): Properties;
  readonly secrets: Secrets;
}

const MECHANISMS = ["plain", "scram-sha-256", "scram-sha-512"];
const BROKER = /^(\[[\da-f:.]+\]|[\w.-]+)(:\d{1,5})?$/i;
const TOPIC = /^[\w.-]{1,249}$/;
const SECRET_PROPERTY = /password|passphrase|secret|key\.pem|oauthbearer\.config/;
const RESERVED_PROPERTIES = new Set([
  ...["bootstrap.servers", "metadata.broker.list", "group.id", "transactional.id", "message.max.bytes"],
  ...["isolation.level", "check.crcs", "auto.offset.reset", "enable.partition.eof"],
  ...["enable.auto.commit", "enable.auto.offset.store", "enable.idempotence", "acks", "request.required.acks"],
]);

export function checkedCluster(owner: string, brokers: string | readonly string[], access: KafkaAccess): Cluster {
  const { tls = false, sasl, properties: own = {} } = access;
  for (const [name, value] of Object.entries(own)) {
    if (RESERVED_PROPERTIES.has(name.replace(/^topic\./, "")))
      throw misuse(owner, `the property "${name}" is set by Millrace; leave it out`);
    if (!["string", "number", "boolean"].includes(typeof value)) {
      throw misuse(owner, `the property "${name}" must be a string, a number or a boolean`);
    }
  }
  const properties: Properties = {
    "bootstrap.servers": brokerList(owner, brokers),
    "security.protocol": `${sasl ? "sasl_" : ""}${tls ? "ssl" : "plaintext"}`,
    ...tlsProperties(owner, tls),
    ...(sasl && saslProperties(owner, sasl)),
    ...own,
  };
  const secret = Object.entries(properties).filter(([name]) => SECRET_PROPERTY.test(name));
  return { properties: () => properties, secrets: new Secrets(secret.map(([, value]) => String(value))) };
}

export function checkedTopic(owner: string, topic: unknown): string {
  if (typeof topic === "string" && TOPIC.test(topic)) return topic;
  const rule = 'a topic is named by up to 249 letters, digits, ".", "_" and "-"';
  throw misuse(owner, `name the brokers and then the topic, as in ${owner}("kafka:9092", "clicks"); ${rule}`);
}

/** A group's or a transaction's. */
export function checkName(owner: string, option: string, name: unknown): void {
  if (name === undefined || (typeof name === "string" && name !== "")) return;
  throw misuse(owner, `\`${option}\` must be a name`);
}

function brokerList(owner: string, brokers: string | readonly string[]): string {
  const list = [brokers].flat().join(",").replaceAll(" ", "");
  if (list.split(",").every((broker) => BROKER.test(broker))) return list;
  const shown = maskUrl(list).replace(/^[^/]*@/, "***@");
  throw misuse(owner, `the brokers must be HOST:PORT, with commas between them, not ${JSON.stringify(shown)}`);
}

function tlsProperties(owner: string, tls: NonNullable<KafkaAccess["tls"]>): Properties {
  if (typeof tls === "boolean") return {};
  const isPath = (path: unknown): boolean => path === undefined || (typeof path === "string" && !path.includes("\n"));
  if (typeof tls !== "object" || tls === null || !Object.values(tls).every(isPath)) {
    throw misuse(owner, "`tls` must be true, or the paths of PEM files as { ca, cert, key }");
  }
  checkOptionNames(`${owner}: \`tls\``, tls, ["ca", "cert", "key"]);
  const { ca, cert, key } = tls;
  if (!cert !== !key) throw misuse(owner, "`tls` needs both `cert` and `key`, or neither");
  return {
    ...(ca && { "ssl.ca.location": ca }),
    ...(cert && key && { "ssl.certificate.location": cert, "ssl.key.location": key }),
  };
}

function saslProperties(owner: string, sasl: NonNullable<KafkaAccess["sasl"]>): Properties {
  const { mechanism, username = process.env.KAFKA_USERNAME, password = process.env.KAFKA_PASSWORD } = sasl;
  if (!MECHANISMS.includes(mechanism)) {
    throw misuse(
      owner,
      `the SASL \`mechanism\` must be one of ${MECHANISMS.join(", ")}; \`properties\` can set others`,
    );
  }
  checkOptionNames(`${owner}: \`sasl\``, sasl, ["mechanism", "username", "password"]);
  if (!username || !password) throw misuse(owner, "SASL needs a login; set KAFKA_USERNAME and KAFKA_PASSWORD");
  return { "sasl.mechanisms": mechanism.toUpperCase(), "sasl.username": username, "sasl.password": password };
}
