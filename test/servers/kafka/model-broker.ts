import { once } from "node:events";
import { createServer } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { ClusterModel, Refusal } from "../../connectors/kafka/cluster-model.js";
import { login } from "./sasl.js";
import {
  array,
  bytes,
  describeBatch,
  encodeBatch,
  int8,
  int16,
  int32,
  int64,
  join,
  string,
  WireReader,
} from "./wire.js";

const CODES = {
  OFFSET_OUT_OF_RANGE: 1,
  UNKNOWN_TOPIC_OR_PARTITION: 3,
  MESSAGE_TOO_LARGE: 10,
  TOPIC_AUTHORIZATION_FAILED: 29,
  UNSUPPORTED_VERSION: 35,
  INVALID_PRODUCER_EPOCH: 47,
  TRANSACTIONAL_ID_AUTHORIZATION_FAILED: 53,
  SASL_AUTHENTICATION_FAILED: 58,
};

/** By key: the method that answers, and the one version that it speaks. */
const APIS = new Map([
  [0, ["produce", 3]],
  [1, ["fetch", 4]],
  [2, ["listOffsets", 2]],
  [3, ["metadata", 4]],
  [8, ["offsetCommit", 2]],
  [9, ["offsetFetch", 1]],
  [10, ["findCoordinator", 1]],
  [17, ["saslHandshake", 1]],
  [18, ["apiVersions", 0]],
  [22, ["initProducerId", 0]],
  [24, ["addPartitionsToTxn", 0]],
  [25, ["addOffsetsToTxn", 0]],
  [26, ["endTxn", 0]],
  [28, ["txnOffsetCommit", 0]],
  [36, ["saslAuthenticate", 0]],
]);

const OK = int16(0);
const NO_THROTTLE = int32(0);
const NODE = int32(1);

/** The error code, then what `act` gave, or `otherwise` if it was refused. */
function outcome(act, otherwise = []) {
  try {
    return [OK, act() ?? []];
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    return [int16(CODES[error.message]), otherwise];
  }
}

/** Most requests and their replies list topics, and within them partitions. */
const readTopics = (request, read) =>
  request.array(() => [request.string(), request.array(() => [request.int32(), ...read()])]);
const answerTopics = (topics, answer) =>
  array(
    topics.map(([topic, parts]) => [
      string(topic),
      array(parts.map((part) => [int32(part[0]), answer(topic, ...part)])),
    ]),
  );
const readProducer = (request, transactionalId) => ({ transactionalId, id: request.int64(), epoch: request.int16() });

/**
 * The model on a socket, so that the real client meets what librdkafka's mock leaves out: aborts, fencing, offsets
 * that are committed by a transaction, retention on demand, look-ups by time, and logins.
 */
export class ModelBroker {
  model = new ClusterModel();
  /** The port that clients are told to use, when a proxy stands in front. */
  advertisedPort;
  /** `{ username, password }`, if a login is needed. */
  account;
  /** Called with each request's name once it has taken effect. The reply waits for what it returns. */
  beforeReply = () => {};
  maxBatchBytes = 1_048_588;
  forbidden = new Set();
  #appended = new Map();
  #sockets = new Set();
  #server = createServer({ noDelay: true }, (socket) => this.#serve(socket).catch(() => socket.destroy()));

  async start() {
    await once(this.#server.listen(0, "127.0.0.1"), "listening");
    this.port = this.advertisedPort = this.#server.address().port;
    return this;
  }

  stop() {
    this.#server.close();
    for (const socket of this.#sockets) socket.destroy();
  }

  async #serve(socket) {
    this.#sockets.add(socket);
    const session = { isKnown: !this.account };
    let unread = Buffer.alloc(0);
    for await (const chunk of socket) {
      unread = Buffer.concat([unread, chunk]);
      while (unread.length >= 4 && unread.length >= 4 + unread.readInt32BE()) {
        const request = new WireReader(new WireReader(unread).bytes());
        unread = unread.subarray(4 + request.buffer.length);
        const [key, version, id] = [request.int16(), request.int16(), request.int32(), request.string()];
        const [name] = APIS.get(key);
        if (!session.isKnown && !/^(sasl|apiVersions)/.test(name)) throw new Error("not logged in");
        const reply = await this[name](request, session, version);
        await this.beforeReply(name);
        socket.write(join(bytes(join(int32(id), reply))));
      }
    }
  }

  get #address() {
    return [NODE, string("127.0.0.1"), int32(this.advertisedPort)];
  }

  apiVersions(_request, _session, version) {
    const ranges = [...APIS].map(([key, [, highest]]) => [int16(key), int16(0), int16(highest)]);
    return version > 0 ? [int16(CODES.UNSUPPORTED_VERSION), array([])] : [OK, array(ranges)];
  }

  saslHandshake(request, session) {
    const mechanism = request.string();
    session.login = login(mechanism, this.account);
    session.login.next();
    return [OK, array([string(mechanism)])];
  }

  saslAuthenticate(request, session) {
    const { value, done } = session.login.next(request.bytes().toString());
    if (value === false) return [int16(CODES.SASL_AUTHENTICATION_FAILED), string("Authentication failed"), int32(0)];
    session.isKnown = done;
    return [OK, string(""), bytes(Buffer.from(value))];
  }

  metadata(request) {
    const topics = request.array(request.string).map((topic) => {
      const partitions = this.forbidden.has(topic) ? [] : (this.model.topics.get(topic) ?? []);
      const absence = this.forbidden.has(topic) ? CODES.TOPIC_AUTHORIZATION_FAILED : CODES.UNKNOWN_TOPIC_OR_PARTITION;
      const described = partitions.map((_, index) => [OK, int32(index), NODE, array([NODE]), array([NODE])]);
      return [partitions.length > 0 ? OK : int16(absence), string(topic), int8(0), array(described)];
    });
    return [NO_THROTTLE, array([[this.#address, string("")]]), string("model"), NODE, array(topics)];
  }

  findCoordinator() {
    return [NO_THROTTLE, OK, string(""), this.#address];
  }

  produce(request) {
    const [transactionalId] = [request.string(), request.int16(), request.int32()];
    const append = (topic, index, data) => {
      if (data.length > this.maxBatchBytes) throw new Refusal("MESSAGE_TOO_LARGE");
      const { count, timestamp, id, epoch, sequence } = describeBatch(data);
      if (!transactionalId) return this.model.append(topic, index, { count, timestamp, data });
      // A batch that is sent again is acknowledged again.
      const name = [topic, index, id, epoch, sequence].join("/");
      const base =
        this.#appended.get(name) ??
        this.model.append(topic, index, { count, timestamp, data }, { transactionalId, id, epoch });
      this.#appended.set(name, base);
      return base;
    };
    const topics = readTopics(request, () => [request.bytes()]);
    return [
      answerTopics(topics, (...part) => [outcome(() => int64(append(...part)), int64(-1)), int64(-1)]),
      NO_THROTTLE,
    ];
  }

  async fetch(request) {
    const [, waitMs] = [request.int32(), request.int32(), request.int32(), request.int32(), request.int8()];
    const topics = readTopics(request, () => [request.int64(), request.int32()]);
    let isEmpty = true;
    const read = (topic, index, offset, maxBytes) => {
      const partition = this.model.partition(topic, index);
      const batches = [];
      let room = maxBytes;
      for (const batch of partition.fetch(offset)) {
        if (room > 0) batches.push(batch);
        room -= batch.data?.length ?? 0;
      }
      isEmpty &&= batches.length === 0;
      const aborted = partition.aborted.filter(({ last }) => last >= offset);
      const spans = array(aborted.map(({ producerId, first }) => [int64(producerId), int64(first)]));
      return [int64(partition.end), int64(partition.stableEnd), spans, bytes(join(batches.map(encodeBatch)))];
    };
    const nothing = [int64(-1), int64(-1), array([]), int32(0)];
    const reply = [NO_THROTTLE, answerTopics(topics, (...part) => outcome(() => read(...part), nothing))];
    if (isEmpty) await sleep(Math.min(waitMs, 20));
    return reply;
  }

  listOffsets(request) {
    request.int32();
    request.int8();
    const find = (topic, index, time) =>
      outcome(() => [int64(-1), int64(this.model.partition(topic, index).offsetAt(time))], [int64(-1), int64(-1)]);
    return [
      NO_THROTTLE,
      answerTopics(
        readTopics(request, () => [request.int64()]),
        find,
      ),
    ];
  }

  offsetCommit(request) {
    const [group] = [request.string(), request.int32(), request.string(), request.int64()];
    return this.#takeOffsets(request, group, (key, value) => this.model.groupOffsets.set(key, value));
  }

  offsetFetch(request) {
    const group = request.string();
    return answerTopics(
      readTopics(request, () => []),
      (topic, index) => {
        const { offset = -1, metadata = "" } = this.model.groupOffsets.get(`${group}/${topic}/${index}`) ?? {};
        return [int64(offset), string(metadata), OK];
      },
    );
  }

  initProducerId(request) {
    const transactionalId = request.string();
    const init = () => {
      if (this.forbidden.has(transactionalId)) throw new Refusal("TRANSACTIONAL_ID_AUTHORIZATION_FAILED");
      const { id, epoch } = this.model.initProducer(transactionalId);
      return [int64(id), int16(epoch)];
    };
    return [NO_THROTTLE, outcome(init, [int64(-1), int16(-1)])];
  }

  addPartitionsToTxn(request) {
    const producer = readProducer(request, request.string());
    return [
      NO_THROTTLE,
      answerTopics(
        readTopics(request, () => []),
        () => outcome(() => void this.model.check(producer)),
      ),
    ];
  }

  addOffsetsToTxn(request) {
    return [NO_THROTTLE, outcome(() => void this.model.check(readProducer(request, request.string())))];
  }

  txnOffsetCommit(request) {
    const [transactionalId, group] = [request.string(), request.string()];
    const producer = readProducer(request, transactionalId);
    return [
      NO_THROTTLE,
      this.#takeOffsets(request, group, (key, value) => this.model.stageOffset(producer, key, value)),
    ];
  }

  endTxn(request) {
    const producer = readProducer(request, request.string());
    return [NO_THROTTLE, outcome(() => this.model.endTransaction(producer, request.int8() === 1))];
  }

  #takeOffsets(request, group, take) {
    return answerTopics(
      readTopics(request, () => [request.int64(), request.string()]),
      (topic, index, offset, metadata) => outcome(() => void take(`${group}/${topic}/${index}`, { offset, metadata })),
    );
  }
}
