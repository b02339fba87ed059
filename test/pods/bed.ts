import { PodCluster } from "../../scripts/testbed/pods/cluster.js";
import { canIsolate, lacksForPods } from "../../scripts/testbed/pods/programs.js";
import { SampleProvider } from "../../scripts/testbed/pods/provider.js";
import { GROUP, kindIn, markerOf, NEW, OLD, pluralOf } from "../../scripts/testbed/pods/release.js";
import { PATIENTLY } from "../../scripts/testbed/pods/sandbox.js";
import { writesDuring } from "../../scripts/testbed/pods/writer.js";
import { eventually } from "../../scripts/testbed/process.js";

export { NEW, OLD };
export const MINUTES = 60_000;
export const soon = (check) => eventually(check, PATIENTLY);

/** The suite's one cluster. Scenarios run side by side in it, each on a provider of its own. */
export const bed = { cluster: undefined, api: undefined, core: undefined };

/** `describe`, or a skipped one that says why. */
export function describeIfPodsRun(name, body) {
  const lacks = lacksForPods().join(", ");
  if (lacks && process.env.CI && canIsolate()) throw new Error(`CI lacks ${lacks}`);
  if (lacks) {
    process.stderr.write(`Skipped "${name}": this machine cannot run Pods, as it lacks ${lacks}\n`);
    return describe.skip(name, () => test("every case", body));
  }
  describe(name, body);
}

/** The same, with a cluster, the operator's Pod and a core provider. */
export function describeWithPods(name, body) {
  describeIfPodsRun(name, () => {
    beforeAll(async () => {
      bed.cluster = await PodCluster.start();
      bed.api = bed.cluster.api;
      await bed.cluster.installOperator();
      bed.core = await install("cluster-api");
    }, 10 * MINUTES);
    afterAll(() => bed.cluster?.stop());
    body();
  });
}

/** Installs the old version. A second manager owns a field of each object, beside the one that created it. */
export async function install(name, kinds) {
  const provider = await new SampleProvider(bed.api, name, kinds).install();
  for (const kind of provider.kinds) await bed.api.apply({ ...provider.object(kind), spec: { color: "red" } }, "team");
  return provider;
}

export const podPatch = (spec, name) => ({
  target: { kind: "Deployment", name },
  patch: { spec: { template: { spec } } },
});
export const missingImage = ({ name }) => `localhost/${name}/missing:${NEW}`;
export const CRASH_MESSAGE = "unrecognized feature gate: ClusterTopolgy";

/** The ConfigMap that makes the new manager crash, once it has run for so long. */
export const crashOrder = ({ name }, afterSeconds = 0) => ({
  apiVersion: "v1",
  kind: "ConfigMap",
  metadata: { name: "crash", namespace: name },
  data: { version: NEW, afterSeconds: String(afterSeconds), message: CRASH_MESSAGE },
});

/** Ways for the new pod never to turn ready. `upgrade` starts such a rollout, and `cause` is what Ready must say. */
export const FAULTS = {
  pull: {
    cause: /localhost\/[\w-]+\/missing/,
    upgrade(provider, rollout, deployment) {
      const patch = podPatch({ containers: [{ name: "manager", image: missingImage(provider) }] }, deployment);
      return provider.change({ version: NEW, rollout, patches: [patch] });
    },
  },
  crash: {
    cause: new RegExp(CRASH_MESSAGE),
    async upgrade(provider, rollout) {
      await bed.api.apply(crashOrder(provider));
      await provider.change({ version: NEW, rollout });
    },
  },
  unschedulable: {
    cause: /didn't match Pod's node affinity\/selector/,
    upgrade: (provider, rollout) =>
      provider.change({ version: NEW, rollout, patches: [podPatch({ nodeSelector: { pool: "none" } })] }),
  },
};

/** Runs `action` while a client writes five times a second, whether or not the writes succeed. */
export const whileWriting = (provider, action, kind) => writesDuring(bed.api, provider.object(kind), action);

export async function expectNoFailedWrite(provider, action, kind) {
  const { count, failures } = await whileWriting(provider, action, kind);
  expect(failures).toEqual([]);
  expect(count).toBeGreaterThan(1);
}

/** Returns once the new pods have displaced the old ones, and have left managedFields entries at the new version. */
export async function upgradeWithoutCommit(provider, rollout) {
  await provider.change({ version: NEW, rollout: { stabilizationWindow: "1h", ...rollout } });
  await provider.until("Ready");
  await onlyPodsOf(provider, NEW);
  await provider.reconciledBy(NEW);
  const { metadata } = await bed.api.get(provider.object());
  expect(metadata.managedFields.filter(({ apiVersion }) => apiVersion.endsWith("/v1beta2"))).toHaveLength(2);
  expect((await readCrd(provider)).status.storedVersions).toEqual(["v1beta1"]);
}

export async function revert(provider) {
  await provider.change({ version: OLD });
  await provider.until("Ready");
}

export const resourceOf = (provider, kind = "Widget") => `${pluralOf(kindIn(provider.name, kind))}.${GROUP}`;

export const readCrd = (provider, kind) =>
  bed.api.get({
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: resourceOf(provider, kind) },
  });

export async function podsOf({ name }) {
  return JSON.parse(await bed.api.request(`/api/v1/namespaces/${name}/pods`)).items;
}

/** Waits until the only pods are ready ones of this version, one for each Deployment. */
export function onlyPodsOf(provider, version) {
  return soon(async () => {
    const pods = (await podsOf(provider)).map(({ spec, status }) => ({
      version: spec.containers[0].image.split(":")[1],
      ready: status.containerStatuses?.[0].ready,
    }));
    expect(pods).toEqual(provider.kinds.map(() => ({ version, ready: true })));
  });
}

/** Both admission webhooks act, a server-side apply works, and each manager still owns its field. */
export async function expectWritable(provider, kind) {
  const { api } = bed;
  const object = provider.object(kind);
  expect((await api.apply({ ...object, spec: { size: 4 } })).spec).toEqual({ size: 4, color: "red" });
  await expect(api.apply({ ...object, spec: { size: 4, color: "blue" } })).rejects.toThrow(/conflict with \W+team/);
  await expect(api.apply({ ...object, spec: { size: -1 } })).rejects.toThrow("must be zero or more");
  const created = await api.apply({ ...provider.object(kind, `new-${Date.now()}`), spec: { size: 1 } });
  expect(created.spec.color).toBe("grey");
}

/** The old version runs as if the new one had never been tried. */
export async function expectBackAtOld(provider) {
  await onlyPodsOf(provider, OLD);
  await provider.reconciledBy(OLD);
  for (const kind of provider.kinds) {
    await soon(async () => expect((await readCrd(provider, kind)).spec.versions).toMatchObject([{ name: "v1beta1" }]));
    const { metadata, status } = await readCrd(provider, kind);
    expect(status.storedVersions).toEqual(["v1beta1"]);
    expect(metadata.labels["cluster.x-k8s.io/v1beta1"]).toBe("v1beta1");
    expect(metadata.labels["cluster.x-k8s.io/v1beta2"]).toBeUndefined();
    await expectWritable(provider, kind);
  }
  const configurations = await bed.cluster.kubectl(["get", "mutatingwebhookconfigurations", "--output=json"]);
  const own = JSON.parse(configurations).items.filter(({ metadata }) => metadata.name.startsWith(`${provider.name}-`));
  expect(own.map(({ webhooks }) => webhooks[0].matchConditions)).toEqual(provider.kinds.map(() => undefined));
  await soon(async () => expect(await bed.api.get(markerOf(provider.name, NEW))).toBeUndefined());
  expect(await bed.api.get(markerOf(provider.name, OLD))).toBeDefined();
  expect((await provider.read()).status).toMatchObject({ installedVersion: OLD, stableVersion: OLD });
}

/** The new version runs and is committed. */
export async function expectCommitted(provider) {
  await provider.committed(NEW);
  await provider.until("ProviderUpgraded");
  await onlyPodsOf(provider, NEW);
  await provider.reconciledBy(NEW);
  for (const kind of provider.kinds) {
    const { metadata, spec } = await readCrd(provider, kind);
    expect(spec.versions.find(({ storage }) => storage)).toMatchObject({ name: "v1beta2", served: true });
    expect(metadata.labels["cluster.x-k8s.io/v1beta2"]).toBe("v1beta2");
    expect(metadata.labels["cluster.x-k8s.io/v1beta1"]).toBeUndefined();
    await expectWritable(provider, kind);
  }
  expect(await bed.api.get(markerOf(provider.name, OLD))).toBeUndefined();
}
