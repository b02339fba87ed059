// Measures how well `lint` foretells a real API server's verdict on wrong patches. See docs/validation.md.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Cluster } from "../scripts/testbed/cluster.js";
import { ControlPlane } from "../scripts/testbed/control-plane.js";
import { CONTROL_PLANE_PROGRAMS, installPrograms } from "../scripts/testbed/programs.js";
import { printJson } from "../src/manifest/json-text.js";
import { nameOf, type KubeObject } from "../src/manifest/object.js";
import { isCrd } from "../src/manifest/schema/schema.js";
import { readComponents } from "../src/render/components.js";
import { truncate } from "../src/util/text.js";
import { finish } from "../src/util/work.js";
import { runTrials, type Trial } from "./verdict-trial.js";

const [folder, seed = "1", refusals = "2000"] = process.argv.slice(2);
if (!folder) {
  console.error("Usage: npx tsx bench/verdict.ts RELEASES [SEED] [REFUSALS]");
  console.error("RELEASES is a clusterctl local repository that also holds a release of cert-manager.");
  process.exit(1);
}

function readRelease(file: string): KubeObject[] {
  const references = {
    variables: new Map<string, string>(),
    additionalManifests: "",
    placeholdersForMissing: true,
  } as const;
  return finish(readComponents(readFileSync(file, "utf8"), references)).items.map(({ object }) => object);
}

function share(trials: readonly Trial[]): string {
  const caught = trials.filter(({ errors }) => errors.length > 0).length;
  return `${caught} of ${trials.length} (${((100 * caught) / trials.length).toFixed(1)}%)`;
}

const files = readdirSync(folder, { recursive: true, encoding: "utf8" }).sort();
const all = files
  .filter((file) => /\/v[^/]+\/(?!metadata).*\.yaml$/.test(file))
  .map((file) => readRelease(join(folder, file)));
const crds = all
  .flat()
  .filter((object) => isCrd(object) && /^(?:certificates|issuers)\.cert-manager/.test(nameOf(object)));
// Those two CRDs get installed, and a patch of them would then be judged as an update.
const releases = all.map((objects) => objects.filter((object) => !crds.includes(object)));

await installPrograms(CONTROL_PLANE_PROGRAMS);
const cluster = new Cluster(await ControlPlane.start({ apiServerFlags: ["--allow-privileged"] }));
try {
  await cluster.put(crds);
  await cluster.plane.kubectl(["wait", "--for=condition=Established", "crd", "--all"]);
  const done = await runTrials({ client: cluster.client, releases, crds, seed: Number(seed) }, Number(refusals));
  for (const { kind, operation, refusal, errors } of done) {
    if (Boolean(refusal) === errors.length > 0) continue;
    const said = refusal ? `missed: ${truncate(refusal, 500)}` : `false error: ${errors.join("; ")}`;
    console.error(`${kind} ${truncate(printJson(operation), 400)}\n  ${said}`);
  }
  const refused = done.filter(({ refusal }) => refusal);
  console.log(`Refused patches for which lint gives an error: ${share(refused)}`);
  console.log(
    `  of those with the right types and field names: ${share(refused.filter(({ brokeRule }) => brokeRule))}`,
  );
  console.log(`Accepted patches for which lint gives an error: ${share(done.filter(({ refusal }) => !refusal))}`);
} finally {
  await cluster.stop();
}
