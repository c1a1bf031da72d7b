import { createHash, createHmac, pbkdf2Sync, randomBytes } from "node:crypto";

const ROUNDS = 4096;

/** The server's side of a login. It is sent each message of the client's, yields replies, and returns the last or false. */
export function* login(mechanism, { username, password }) {
  const first = yield;
  if (mechanism === "PLAIN") return first === `\0${username}\0${password}` && "";

  const hash = mechanism === "SCRAM-SHA-256" ? "sha256" : "sha512";
  const hmac = (key, text) => createHmac(hash, key).update(text).digest();
  const digest = (data) => createHash(hash).update(data).digest();
  const [bare, name, nonce] = /n=([^,]*),r=([^,]*)/.exec(first);
  const salt = randomBytes(16);
  const challenge = `r=${nonce}server,s=${salt.toString("base64")},i=${ROUNDS}`;
  const [answer, proof] = (yield challenge).split(",p=");
  const salted = pbkdf2Sync(password, salt, ROUNDS, digest("").length, hash);
  const transcript = `${bare},${challenge},${answer}`;
  const clientKey = hmac(salted, "Client Key");
  const expected = hmac(digest(clientKey), transcript).map((byte, at) => byte ^ clientKey[at]);
  const isRight = name === username && proof === expected.toString("base64");
  return isRight && `v=${hmac(hmac(salted, "Server Key"), transcript).toString("base64")}`;
}
