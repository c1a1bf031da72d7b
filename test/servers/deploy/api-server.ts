import { execFile, spawn } from "node:child_process";
import { generateKeyPairSync } from "node:crypto";
import { writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { tempFolder } from "../../support/temp-folder.js";
import { findOrInstall } from "../support/programs.js";
import { freePort } from "../support/tcp-proxy.js";

const PACKAGES = ["etcd", "kubernetes-server", "kubernetes-client", "docker-compose"];

/** The folder with kube-apiserver, etcd, kubectl and docker-compose. */
export async function installTools(): Promise<string> {
  return dirname(await findOrInstall({ name: "kube-apiserver", find: () => undefined, conda: PACKAGES }));
}

export function run(program, args, { input = "", env = {} } = {}) {
  return new Promise((resolve) => {
    const child = execFile(program, args, { env: { ...process.env, ...env } }, (error, stdout, stderr) =>
      resolve({ ok: !error, stdout, stderr }),
    );
    child.stdin.on("error", () => {}).end(input);
  });
}

/** A real API server on loopback, with no nodes, until the test ends. Returns its `kubectl`. */
export async function startApiServer(bin: string) {
  const cwd = tempFolder({ "tokens.csv": "testtoken,admin,1,system:masters\n", kubeconfig: "" });
  const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
  writeFileSync(join(cwd, "accounts.key"), privateKey.export({ type: "pkcs1", format: "pem" }));
  const [clients, peers] = [`http://127.0.0.1:${await freePort()}`, `http://127.0.0.1:${await freePort()}`];
  const port = await freePort();
  const start = (program, flags) => {
    const args = Object.entries(flags).map(([name, value]) => `--${name}=${value}`);
    const child = spawn(join(bin, program), args, { cwd, stdio: "ignore" });
    const exited = new Promise((resolve) => child.on("close", resolve));
    onTestFinished(async () => void (child.kill("SIGKILL") && (await exited)));
  };
  start("etcd", {
    "data-dir": "etcd",
    "listen-client-urls": clients,
    "advertise-client-urls": clients,
    "listen-peer-urls": peers,
  });
  start("kube-apiserver", {
    "etcd-servers": clients,
    "bind-address": "127.0.0.1",
    "advertise-address": "127.0.0.1",
    "endpoint-reconciler-type": "none",
    "secure-port": port,
    "cert-dir": "certs",
    "service-account-key-file": "accounts.key",
    "service-account-signing-key-file": "accounts.key",
    "service-account-issuer": `https://127.0.0.1:${port}`,
    "token-auth-file": "tokens.csv",
    "authorization-mode": "RBAC",
    "service-cluster-ip-range": "10.0.0.0/24",
  });
  const access = [
    `--kubeconfig=${join(cwd, "kubeconfig")}`,
    `--cache-dir=${join(cwd, "cache")}`,
    `--server=https://127.0.0.1:${port}`,
    `--certificate-authority=${join(cwd, "certs/apiserver.crt")}`,
    "--token=testtoken",
  ];
  const kubectl = (words, input = "") => run(join(bin, "kubectl"), [...access, ...words.split(" ")], { input });
  const readiness = async () => (await kubectl("get --raw /readyz")).stdout;
  await expect.poll(readiness, { timeout: 100_000, interval: 1000 }).toBe("ok");
  return kubectl;
}
