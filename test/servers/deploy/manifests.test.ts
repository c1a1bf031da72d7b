import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { millrace, PROJECT_ROOT } from "../../support/command.js";
import { installTools, run, startApiServer } from "./api-server.js";

const DEPLOY = join(PROJECT_ROOT, "deploy");

let bin: string;
beforeAll(async () => {
  bin = await installTools();
});

async function unknownFlags(args) {
  const { stdout: help } = await millrace("run --help");
  return args.filter((arg) => arg.startsWith("--") && !help.includes(`${arg.split("=")[0]} `));
}

test("an API server takes the manifests under its strictest pod policy", { timeout: 180_000 }, async () => {
  const kubectl = await startApiServer(bin);
  await kubectl("create namespace strict");
  await kubectl("label namespace strict pod-security.kubernetes.io/warn=restricted");
  const apply = (text) => kubectl("apply -n strict --dry-run=server --warnings-as-errors -o json -f -", text);
  const { stdout: manifests } = await kubectl(`kustomize ${DEPLOY}/kubernetes`);

  const applied = await apply(manifests);
  expect(applied).toMatchObject({ ok: true, stderr: "" });
  const { items } = JSON.parse(applied.stdout);
  expect(items.map(({ kind }) => kind).sort()).toEqual(["PodDisruptionBudget", "Service", "Service", "StatefulSet"]);
  const [worker] = items.find(({ kind }) => kind === "StatefulSet").spec.template.spec.containers;
  expect(await unknownFlags(worker.args)).toEqual([]);

  const secret = await kubectl(`apply -n strict --dry-run=server -o json -f ${DEPLOY}/kubernetes/secret.example.yaml`);
  const wanted = worker.env.flatMap(({ valueFrom }) => valueFrom.secretKeyRef?.key ?? []);
  expect(Object.keys(JSON.parse(secret.stdout).data).sort()).toEqual(wanted.sort());

  expect((await apply(manifests.replace("runAsNonRoot: true", "runAsNonRoot: false"))).stderr).toMatch(/restricted/);
  expect((await apply(manifests.replace("livenessProbe", "livelinessProbe"))).stderr).toMatch(/unknown field/);
});

test("Compose takes its file, and asks for the secrets", async () => {
  const config = (env) =>
    run(join(bin, "docker-compose"), ["-f", `${DEPLOY}/compose.yaml`, "config", "--format=json"], { env });
  const { services } = JSON.parse((await config({ PGPASSWORD: "a", MILLRACE_TOKEN: "b" })).stdout);
  const { entrypoint, command } = services["worker-1"];
  expect(await unknownFlags([...entrypoint, ...command])).toEqual([]);
  expect((await config({ PGPASSWORD: "a", MILLRACE_TOKEN: "" })).stderr).toMatch(/choose a token/);
});
