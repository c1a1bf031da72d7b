import { execFileSync, spawnSync } from "node:child_process";
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { Connections } from "../../src/rpc/connections.js";
import { startServer } from "../../src/rpc/server.js";
import { tempFolder } from "../support/temp-folder.js";

/** A server on loopback until the test ends. */
export async function serving(services, security = {}, listen = "127.0.0.1:0") {
  const server = await startServer({ listen, security, services });
  onTestFinished(() => server.close());
  return server;
}

export function calling(security = {}, keepaliveMs = undefined) {
  const connections = new Connections(security, keepaliveMs);
  onTestFinished(() => connections.close());
  return connections;
}

/** Passes connections on to `address` until `freeze`, and from then on is silent, as a stopped process is. */
export async function relayTo(address) {
  const sockets = [];
  let frozen = false;
  const server = createServer((near) => {
    sockets.push(near.on("error", () => {}));
    if (frozen) return;
    const far = connect(Number(address.split(":")[1]), "127.0.0.1").on("error", () => {});
    sockets.push(far);
    near.pipe(far).pipe(near);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  return {
    address: `127.0.0.1:${server.address().port}`,
    sockets,
    freeze() {
      frozen = true;
      for (const socket of sockets) socket.unpipe();
    },
  };
}

export function isInstalled(program) {
  return spawnSync(program, ["-help"]).error === undefined;
}

/** A new authority, and a function that has it sign a certificate for a name. Needs `openssl`. */
export function authority() {
  const cwd = tempFolder();
  const make = (name, ...more) => {
    const key = `-newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout ${name}.key`;
    const words = `req -x509 -days 2 ${key} -out ${name}.pem -subj /CN=${name}`.split(" ");
    execFileSync("openssl", [...words, ...more], { cwd, stdio: "pipe" });
    return { cert: join(cwd, `${name}.pem`), key: join(cwd, `${name}.key`) };
  };
  const ca = make("authority").cert;
  const named = (altName) => ["-addext", `subjectAltName=${altName}`];
  return {
    ca,
    sign: (name, altName = "IP:127.0.0.1") => make(name, ...named(altName), "-CA", ca, "-CAkey", "authority.key"),
    selfSign: (name) => make(name, ...named("IP:127.0.0.1")),
  };
}
