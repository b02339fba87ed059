// Providers that follow ranges, from ConfigMaps. The tests run in order, and each goes on from the versions before.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { parseManifests } from "../../src/manifest/object.js";
import { cli, folderWith } from "../support/cli.js";
import {
  condition,
  deployment,
  eventually,
  namespace,
  releaseConfigMap,
  sampleProvider,
  useCluster,
} from "../support/cluster.js";
import { annotated, PAST_DEADLINE, reportPods } from "../support/rollout.js";

const FLAGS = ["--insecure-diagnostics"];
const bed = useCluster({ operator: FLAGS, core: false, suspendsMembers: false });
const [CORE, OTHER] = ["cluster-api", "alpha"];
const following = (name, version, stabilizationWindow = "0s") =>
  sampleProvider(name, { version, rollout: { stabilizationWindow } });
const release = (name, version, contract = "v1beta2") =>
  releaseConfigMap(name, [deployment(name, { image: `example.com/manager:${version}` })], version, contract);
const statusOf = async (name) => (await bed.read(sampleProvider(name))).status;
const tried = async (name) => (await statusOf(name)).history.map(({ version }) => version).reverse();
const command = (args, files) => cli([...args.split(" "), `--kubeconfig=${bed.cluster.plane.kubeconfig}`], { files });
const sampleOf = async (metric, name) => {
  const text = await (await fetch(`http://${bed.operator.addressOf("metrics")}/metrics`)).text();
  return new RegExp(`^provider_operator_${metric}\\{.*,name="${name}",?(.*)\\} (.*)`, "m").exec(text)?.slice(1);
};
const reaches = (name, version, phase = "Ready") =>
  eventually(async () => {
    const { status, metadata } = await bed.read(sampleProvider(name));
    const observedGeneration = metadata.generation;
    expect(status).toMatchObject({ resolvedVersion: version, installedVersion: version, phase, observedGeneration });
  });

test("a first install takes the newest stable releases that fit each other", async () => {
  await bed.put(
    ...[CORE, OTHER].flatMap((name) => [namespace(name), release(name, "v1.0.0", "v1beta1")]),
    ...["v1.0.1", "v1.0.2-rc.1"].map((version) => release(CORE, version, "v1beta1")),
    ...[release(CORE, "v1.3.0"), release(CORE, "v1.5.0"), release(OTHER, "v1.1.0")],
  );
  await bed.put(following(CORE, "~1.0.0"), following(OTHER, "^1"));
  await reaches(CORE, "v1.0.1");
  await reaches(OTHER, "v1.0.0");
});

test("a range with no legal step stalls and says why", async () => {
  for (const [range, why] of [
    ["~1.5", "upgrade to v1.3 first"],
    ["<1.0.1", "never goes down"],
  ]) {
    await bed.put(following(CORE, range));
    const { message, status } = await bed.outcome(sampleProvider(CORE), "NoVersionInRange");
    expect([message, status.installedVersion]).toEqual([expect.stringContaining(why), "v1.0.1"]);
  }
  expect(await sampleOf("stalled", CORE)).toEqual(['reason="NoVersionInRange"', "1"]);
  await eventually(async () => expect(await sampleOf("newest_version_info", CORE)).toEqual(['version="v1.3.0"', "1"]));
});

test("a wider range takes one step with the others, waits for the commit, and is reverted by a narrower one", async () => {
  const wider = following(CORE, "^1", "1h");
  const { stdout } = await command("diff -f p.yaml", { "p.yaml": [wider, following(OTHER, "^1")] });
  expect(stdout).toMatch(/manager:v1\.3\.0[^]*manager:v1\.1\.0/);
  await bed.put(wider);
  await reaches(CORE, "v1.3.0", "Stabilizing");
  await reaches(OTHER, "v1.1.0", "Stabilizing");
  await bed.quiet();
  expect(await statusOf(CORE)).toMatchObject({ resolvedVersion: "v1.3.0", stableVersion: "v1.0.1" });
  expect(await sampleOf("version_info", CORE)).toEqual(['version="v1.3.0"', "1"]);
  expect(await sampleOf("phase", CORE)).toEqual(['phase="Stabilizing"', "1"]);
  expect(await sampleOf("upgrade_member", OTHER)).toEqual(['stage="Commit"', "1"]);
  // Its own window has passed, and the core's lasts an hour.
  expect(Math.round((await sampleOf("commit_remaining_seconds", OTHER))[1] / 3600)).toBe(1);

  await bed.put(following(CORE, "~1.0.0"), following(OTHER, "~1.0.0"));
  await reaches(CORE, "v1.0.1");
  await reaches(OTHER, "v1.0.0");
  await bed.put(following(CORE, "^1"), following(OTHER, "^1"));
  await reaches(CORE, "v1.5.0");
  await reaches(OTHER, "v1.1.0");
  expect(await tried(CORE)).toEqual(["v1.0.1", "v1.3.0", "v1.0.1", "v1.3.0", "v1.5.0"]);
});

test("a release that is rolled back is skipped, frees the others, and gives way to a newer one", async () => {
  async function fail() {
    await reaches(OTHER, "v1.2.0", "Rolling");
    await reportPods(bed, OTHER, { ...PAST_DEADLINE, readyReplicas: 0, availableReplicas: 0 });
    bed.cluster.stuck.clear();
    await reaches(OTHER, "v1.1.0");
  }
  bed.cluster.stuck.add(OTHER);
  await bed.put(release(OTHER, "v1.2.0"), release(CORE, "v1.5.1"));
  await bed.put(release(OTHER, "v1.1.1"));
  await fail();
  await reaches(CORE, "v1.5.1");
  expect((await statusOf(OTHER)).warnings).toEqual([expect.stringContaining("v1.2.0 failed and was rolled back")]);
  expect(await sampleOf("rolled_back", OTHER)).toEqual(['version="v1.2.0"', "1"]);
  expect(await sampleOf("rolled_back", CORE)).toBeUndefined();

  await bed.operator.stop();
  await bed.startOperator(FLAGS);
  await bed.quiet();
  expect((await tried(OTHER)).slice(-3)).toEqual(["v1.1.0", "v1.2.0", "v1.1.0"]);
  bed.cluster.stuck.add(OTHER);
  await bed.put(annotated(following(OTHER, "^1"), "retry", "1"));
  await fail();

  await bed.put(release(OTHER, "v1.2.1"));
  await reaches(OTHER, "v1.2.1");
  const provider = await bed.until(sampleProvider(OTHER));
  expect([provider.status.warnings, condition(provider, "ProviderUpgraded").status]).toEqual([undefined, "True"]);
});

test("init without an operator follows the ranges, and keeps them in the spec", async () => {
  await bed.operator.stop();
  await bed.put(release(CORE, "v1.5.2"), release(OTHER, "v1.2.2"));
  expect(
    await command("init -f p.yaml", { "p.yaml": [following(CORE, "~1.5"), following(OTHER, "^1")] }),
  ).toMatchObject({ code: 0 });
  expect((await bed.read(sampleProvider(CORE))).spec.version).toBe("~1.5");
  expect([(await statusOf(CORE)).stableVersion, (await statusOf(OTHER)).stableVersion]).toEqual(["v1.5.2", "v1.2.2"]);
});

test("migrate keeps a range, and stops where it would move; status shows the version that runs", async () => {
  const out = folderWith();
  const { code, stdout } = await command(`migrate --out ${out}`);
  expect([code, stdout]).toEqual([0, expect.stringContaining("cluster-api v1.5.2: nothing restarts or changes")]);
  expect(parseManifests(readFileSync(join(out, "cluster-api.yaml"), "utf8")).at(-1).spec.version).toBe("~1.5");

  await bed.put(release(CORE, "v1.5.3"));
  expect(await command("migrate")).toMatchObject({ code: 1, stdout: expect.stringContaining("v1.5.2 to v1.5.3") });
  expect(JSON.parse((await command("status -o json")).stdout)).toMatchObject([
    { name: CORE, version: "v1.5.2", ready: true, newerVersions: ["v1.5.3"] },
    { name: OTHER, version: "v1.2.2", ready: true, newerVersions: [] },
  ]);
});

test("ranges in two shards make one upgrade, and are committed together", async () => {
  await bed.put(following(CORE, "~1.5", "1h"));
  for (const name of [CORE, OTHER]) await bed.startOperator([...FLAGS, `--namespace=${name}`]);
  await reaches(CORE, "v1.5.3", "Stabilizing");
  await bed.put(release(OTHER, "v1.3.0"));
  await reaches(OTHER, "v1.3.0", "Stabilizing");
  await bed.quiet();
  expect((await statusOf(OTHER)).stableVersion).toBe("v1.2.2");
  await bed.put(following(CORE, "~1.5"));
  await reaches(CORE, "v1.5.3");
  await reaches(OTHER, "v1.3.0");
});
