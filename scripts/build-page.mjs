// Bundles the console's web page, with its libraries and their licences. `npm run typecheck` checks its types.
import { copyFileSync, readFileSync, realpathSync, writeFileSync } from "node:fs";
import { sep } from "node:path";

export const PAGE_SOURCE = "src/console/page";
const PAGE_OUTPUT = "dist/console/page";
const STYLES = [
  "node_modules/uplot/dist/uPlot.min.css",
  ...["base", "frame", "graph", "panels"].map((name) => `${PAGE_SOURCE}/styles/${name}.css`),
];

const read = (path) => readFileSync(path, "utf8");
const manifestOf = (name) => JSON.parse(read(`node_modules/${name}/package.json`));

export async function buildPage() {
  const { build } = await import("rolldown");
  const { output } = await build({
    input: `${PAGE_SOURCE}/main.tsx`,
    platform: "browser",
    tsconfig: `${PAGE_SOURCE}/tsconfig.json`,
    output: { file: `${PAGE_OUTPUT}/console.js`, minify: true },
  });
  for (const name of ["index.html", "icon.svg"]) copyFileSync(`${PAGE_SOURCE}/${name}`, `${PAGE_OUTPUT}/${name}`);
  writeFileSync(`${PAGE_OUTPUT}/console.css`, STYLES.map(read).join("\n"));
  writeFileSync(`${PAGE_OUTPUT}/licenses.txt`, licencesOf(output[0].moduleIds));
}

function licencesOf(modules) {
  const root = `${realpathSync("node_modules")}${sep}`;
  const paths = modules.filter((id) => id.startsWith(root)).map((id) => id.slice(root.length).split(sep));
  const names = new Set(paths.map(([first, second]) => (first.startsWith("@") ? `${first}/${second}` : first)));
  // A library's published file may have its dependencies inside it.
  for (const name of names) for (const needed of Object.keys(manifestOf(name).dependencies ?? {})) names.add(needed);
  const texts = [...names].sort().map((name) => {
    return `== ${name} ${manifestOf(name).version} ==\n\n${read(`node_modules/${name}/LICENSE`).trim()}\n`;
  });
  return ["The console's page includes these libraries.\n", ...texts].join("\n");
}
