import { execFile } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { promisify } from "node:util";
import { status } from "@grpc/grpc-js";
import protobuf from "protobufjs";
import descriptor from "protobufjs/ext/descriptor.js";
import { describe, expect, test } from "vitest";
import { method } from "../../src/rpc/method.js";
import { PROJECT_ROOT } from "../support/command.js";
import { servedJob } from "./served-jobs.js";
import { calling, isInstalled } from "./servers.js";

const SERVED = ["grpc.health.v1.Health", "millrace.v1.Query", "millrace.v1.Status"];

async function reflect(connections, address, request, version = "v1") {
  const name = `grpc.reflection.${version}.ServerReflection`;
  const protos = `${PROJECT_ROOT}node_modules/@grpc/reflection/build/proto/grpc/reflection`;
  const root = protobuf.loadSync(`${protos}/${version}/reflection.proto`);
  const types = ["Request", "Response"].map((kind) => root.lookupType(name + kind));
  const { path, requestSerialize, responseDeserialize } = method(`/${name}/ServerReflectionInfo`, ...types, "duplex");
  const call = connections
    .client(address)
    .makeBidiStreamRequest(path, requestSerialize, responseDeserialize, connections.metadata());
  const [response] = await once(call.end(request), "data");
  return response;
}

async function filesFor(address, symbol) {
  const { fileDescriptorResponse } = await reflect(calling(), address, { fileContainingSymbol: symbol });
  return fileDescriptorResponse.fileDescriptorProto.map((bytes) => descriptor.FileDescriptorProto.decode(bytes));
}

test.each(["v1", "v1alpha"])("reflection %s lists what is served, to callers with the token", async (version) => {
  const security = { token: "sesame" };
  const { address } = await servedJob({ security });
  const { listServicesResponse } = await reflect(calling(security), address, { listServices: "*" }, version);
  expect(listServicesResponse.service.map(({ name }) => name).sort()).toEqual(SERVED);
  const stranger = reflect(calling(), address, { listServices: "*" }, version);
  await expect(stranger).rejects.toMatchObject({ code: status.UNAUTHENTICATED });
});

test("every service is described, with all that it imports", async () => {
  const { address } = await servedJob();
  const folder = `${PROJECT_ROOT}proto/millrace/v1`;
  const text = readdirSync(folder)
    .map((file) => readFileSync(`${folder}/${file}`, "utf8"))
    .join("\n");
  const services = Array.from(text.matchAll(/^service (\w+)/gm), ([, name]) => name);
  expect(services).toContain("Query");
  for (const name of services) {
    const files = await filesFor(address, `millrace.v1.${name}`);
    expect(files[0].service.map((service) => service.name)).toContain(name);
    expect(files.map((file) => file.name)).toEqual(expect.arrayContaining(files.flatMap((file) => file.dependency)));
  }
});

test("a client with no proto files can make a call", async () => {
  const job = await servedJob();
  await job.put([["ada", 3]]);
  const root = protobuf.Root.fromDescriptor({ file: await filesFor(job.address, "millrace.v1.Query") }).resolveAll();
  const { resolvedRequestType, resolvedResponseType } = root.lookupService("millrace.v1.Query").methods.Get;
  const get = method("/millrace.v1.Query/Get", resolvedRequestType, resolvedResponseType, "unary");
  expect((await calling().call(job.address, get, { key: "ada" }, 10_000)).json).toBe("3");
});

describe.runIf(isInstalled("grpcurl"))("grpcurl", () => {
  test("works with JSON and no proto files", async () => {
    const job = await servedJob({ security: { token: "sesame" } });
    await job.put([["ada", { count: 3, tags: ["x", null] }]]);
    const grpcurl = async (flags, ...words) => {
      const all = ["-plaintext", "-H", "authorization: Bearer sesame", ...flags, job.address, ...words];
      return (await promisify(execFile)("grpcurl", all, { env: { PATH: process.env.PATH } })).stdout;
    };
    const call = async (name, request) => JSON.parse(await grpcurl(["-d", JSON.stringify(request)], name));

    expect((await grpcurl([], "list")).trim().split("\n")).toEqual(SERVED);
    expect(await grpcurl([], "describe", "millrace.v1.Query")).toContain("If it has no state, the answer says so");
    expect((await call("millrace.v1.Query/Get", { key: "ada" })).value).toEqual({ count: 3, tags: ["x", null] });
    expect((await call("millrace.v1.Query/List", { pageSize: 5 })).entries).toMatchObject([{ key: "ada" }]);
    expect((await call("millrace.v1.Status/Describe", {})).stages[0]).toMatchObject({ produced: { main: "1" } });
    expect(await call("grpc.health.v1.Health/Check", {})).toEqual({ status: "SERVING" });
    expect((await call("grpc.health.v1.Health/List", {})).statuses["millrace.v1.Query"]).toEqual({ status: "SERVING" });
  });
});
