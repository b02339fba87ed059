// format-2/etcd.jsonl is what commit f7790b1 left in etcd for four samples, each in the middle of an upgrade from v1.0.0.
// It is put straight into etcd, since the API would give each object a new uid.
import { readFileSync } from "node:fs";
import { PROVIDER_KINDS } from "../../src/api/kinds.js";
import { providerCrd } from "../../src/api/crd.js";
import { eventually, sampleProvider, secret, useCluster } from "../support/cluster.js";
import { AT_V1, AT_V2, PAST_DEADLINE, reportPods, ROLLING, stateOf } from "../support/rollout.js";

const bed = useCluster({ operator: false, crds: false, suspendsMembers: false });
const NAMES = ["held", "stabilizing", "rolled-back", "committing"];
const each = (action) => Promise.all(NAMES.map(action));
const statusOf = async (name) => (await bed.read(sampleProvider(name))).status;
const keyOf = async (name) => atob((await bed.get("Secret", "login", name)).data.key);

/** As the CRD of that release, it has no revision number and no place for what is new in the status. */
function olderCrd(kind) {
  const crd = JSON.parse(JSON.stringify(providerCrd(kind)));
  const status = crd.spec.versions[0].schema.openAPIV3Schema.properties.status.properties;
  delete status.phase;
  delete status.rollout.properties.current;
  return { ...crd, metadata: { name: crd.metadata.name } };
}

test("the operator upgrades its CRDs, and carries each rollout on without restarting a pod", async () => {
  await bed.put(...PROVIDER_KINDS.map(olderCrd));
  for (const line of readFileSync("test/cluster/format-2/etcd.jsonl", "utf8").trim().split("\n")) {
    const { key, value } = JSON.parse(line);
    const body = JSON.stringify({ key: btoa(key), value: btoa(JSON.stringify(value)) });
    expect((await fetch(`${bed.cluster.plane.etcdUrl}/v3/kv/put`, { method: "POST", body })).status).toBe(200);
  }
  // This one's revision can only come from its rollback Secret.
  await bed.kubectl("delete configmap stabilizing-v1.0.0 -n stabilizing");
  const generations = () => each(async (name) => (await bed.get("Deployment", name)).metadata.generation);
  const before = await generations();
  await bed.startOperator();
  await eventually(async () =>
    expect(await each(async (name) => (await statusOf(name)).phase)).toEqual([
      "Held",
      "Stabilizing",
      "RolledBack",
      "Ready",
    ]),
  );
  await bed.quiet();
  expect(await generations()).toEqual(before);
  expect(await Promise.all(["held", "rolled-back", "committing"].map((name) => stateOf(bed, name)))).toEqual([
    ROLLING,
    AT_V1,
    AT_V2,
  ]);
  // Whoever installs the CRDs meets no conflict with the operator.
  const { metadata } = await bed.read(olderCrd("CoreProvider"));
  expect(metadata.managedFields.map(({ manager }) => manager)).not.toContain("provider-operator");
});

test("each gets a new credential, and the one that was rolled back is not tried again", async () => {
  await each((name) => bed.put(secret("vars", { KEY: "made-up-second-key" }, name)));
  await eventually(async () => expect(await each(keyOf)).toEqual(NAMES.map(() => "made-up-second-key")));
  await bed.quiet();
  expect([(await statusOf("rolled-back")).phase, await stateOf(bed, "rolled-back")]).toEqual(["RolledBack", AT_V1]);
});

test("the one that was stabilizing is rolled back from its rollback Secret, with the current credential", async () => {
  await bed.operator.stop();
  await reportPods(bed, "stabilizing", PAST_DEADLINE);
  await bed.startOperator();
  await bed.outcome(sampleProvider("stabilizing"), "RolledBack");
  expect([await stateOf(bed, "stabilizing"), await keyOf("stabilizing")]).toEqual([AT_V1, "made-up-second-key"]);
});

test("a CRD that is newer than the operator stays as it is", async () => {
  const newer = olderCrd("IPAMProvider");
  newer.metadata.annotations = { "operator.cluster.x-k8s.io/schema-revision": "1000" };
  await bed.put(newer);
  await bed.operator.stop();
  const before = bed.writes().length;
  await bed.startOperator();
  await bed.quiet();
  expect(bed.writes().slice(before)).toEqual([]);
});
