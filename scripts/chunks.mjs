import { dirname, resolve } from "node:path";

/** What most processes load: the library, the client, the command, a worker, a job, its server and its console. */
const COMMON_ROOTS = {
  library: "index",
  client: "client/index",
  command: "cli/main",
  worker: "cli/worker-main",
  aggregate: "cli/run-aggregate",
  run: "runtime/run",
  server: "runtime/host/job-server",
  console: "runtime/with-console",
};

/**
 * A rule for the bundler: modules that the same common roots import share a chunk, so that a root loads few files
 * and nothing that it does not import. Left alone, the bundler cuts a chunk wherever a rare command needs part of it.
 */
export function chunkByRoots() {
  let rootsOf;
  const name = (id, graph) => {
    rootsOf ??= rootsOfModules(graph);
    if (graph.getModuleInfo(id).isEntry || !rootsOf.has(id)) return undefined;
    // Its modules are tiny and need no other layer, and by their roots nearly each would be a file.
    return dirname(id) === resolve("build/model") ? "model" : rootsOf.get(id).join("-");
  };
  return { name, debugName: "roots", includeDependenciesRecursively: false };
}

function rootsOfModules(graph) {
  const rootsOf = new Map();
  for (const [root, path] of Object.entries(COMMON_ROOTS)) {
    const reached = new Set([resolve(`build/${path}.js`)]);
    for (const id of reached) {
      for (const imported of graph.getModuleInfo(id)?.importedIds ?? []) reached.add(imported);
      rootsOf.set(id, [...(rootsOf.get(id) ?? []), root]);
    }
  }
  return rootsOf;
}
