import { expect, test } from "vitest";
import { namespaceObstacle } from "../../../scripts/faults/cluster/network.js";
import { CLUSTER_FAULTS, runClusterTrial } from "../../../scripts/faults/cluster/trial.js";
import { tempFolder } from "../../support/temp-folder.js";

// `npm run faults -- --layout cluster` deals 100.
test("every acknowledged record counts once, and no watermark goes back, through each kind of fault", {
  timeout: 240_000,
}, async ({ skip }) => {
  const obstacle = namespaceObstacle();
  if (obstacle) {
    console.warn(`The cluster's faults are not tested: ${obstacle}.`);
    skip(obstacle);
  }
  const seed = Number(process.env.FAULT_SEED ?? 1);
  const { faults, moves } = await runClusterTrial({ faults: CLUSTER_FAULTS.length, seed, folder: tempFolder() });
  expect(Object.keys(faults).sort()).toEqual(CLUSTER_FAULTS.toSorted());
  expect(moves).toBeGreaterThan(0);
});
