// What the operator must leave alone, however often it compares the cluster with its render.
import { admit } from "../support/admission.js";
import {
  condition,
  configMap,
  crd,
  deployment,
  eventually,
  inSpace,
  labelPatch,
  manager,
  releaseConfigMap,
  sampleProvider,
  sleep,
  useCluster,
  widget,
} from "../support/cluster.js";

const bed = useCluster({ operator: ["--sync-period=1s"] });

/** Expects that further resyncs find no drift. Then it suspends the Provider, to spare the other tests its load. */
async function expectPeace(name) {
  await bed.resyncs(name, 2);
  const provider = await bed.until(sampleProvider(name));
  expect(condition(provider, "Drifted")).toBeUndefined();
  expect((await bed.events(name)).filter(({ reason }) => reason.startsWith("Drift"))).toEqual([]);
  await bed.put(sampleProvider(name, { ...provider.spec, suspend: true }));
}

describe("what admission does to the operator's write is no drift", () => {
  const POD = "/spec/template/spec";
  const add = (path, value) => [{ op: "add", path, value }];
  const mirror = add(`${POD}/containers/0/image`, "mirror.example/manager:v1");
  const MUTATIONS = {
    stamp: ({ uid }) => add("/spec/template/metadata/annotations", { admitted: uid }),
    "stamp-metadata": ({ uid }) => add("/metadata/annotations", { admitted: uid }),
    "stamp-our-field": ({ uid }) => add(`${POD}/containers/0/args/-`, `--admitted=${uid}`),
    append: ({ object }) =>
      add(`${POD}/tolerations`, [...(object.spec.template.spec.tolerations ?? []), { key: "a", operator: "Exists" }]),
    sidecar: ({ object }) =>
      object.spec.template.spec.containers.length > 1
        ? undefined
        : add(`${POD}/containers/0`, { name: "mesh", image: "example.com/mesh" }),
    mirror: () => mirror,
    "on-create": ({ operation }) => (operation === "CREATE" ? mirror : undefined),
    "not-in-dry-runs": ({ dryRun }) => (dryRun ? undefined : mirror),
    "strip-on-create": ({ operation }) =>
      operation === "CREATE" ? [{ op: "remove", path: `${POD}/containers/0/args` }] : undefined,
  };

  test.concurrent.each(Object.entries(MUTATIONS))("%s", async (name, mutate) => {
    await admit(bed, name, { resources: ["deployments"] }, mutate);
    await bed.install(name, {}, [deployment(name)]);
    await expectPeace(name);
    expect(bed.writesTo("deployments", name)).toHaveLength(1);
    expect((await bed.get("Deployment", name)).metadata.generation).toBe(1);
  });

  test.concurrent("but an edit beside it is, and once it is undone the writes end", async () => {
    await admit(bed, "beside", { resources: ["deployments"] }, MUTATIONS.stamp);
    await bed.install("beside", {}, [deployment("beside")]);
    await bed.kubectl("set image deployment/beside -n beside manager=other");
    await eventually(async () => manager(await bed.get("Deployment", "beside")).image !== "other");
    await bed.resyncs("beside", 1);
    const writes = bed.writesTo("deployments", "beside");
    await bed.resyncs("beside", 2);
    expect(bed.writesTo("deployments", "beside")).toEqual(writes);
  });
});

describe("what a platform appends to a list stays, also through a change of the spec", () => {
  const ours = { key: "team", operator: "Exists" };
  const theirs = { key: "platform", operator: "Exists" };
  const hooks = (name, selector, matchExpressions) => ({
    apiVersion: "admissionregistration.k8s.io/v1",
    kind: "ValidatingWebhookConfiguration",
    metadata: { name },
    webhooks: [
      {
        name: "a.example.com",
        admissionReviewVersions: ["v1"],
        sideEffects: "None",
        clientConfig: { service: { name, namespace: name } },
        ...(matchExpressions.length > 0 && { [selector]: { matchExpressions } }),
      },
    ],
  });
  const account = (name, secrets) => ({
    apiVersion: "v1",
    kind: "ServiceAccount",
    metadata: { name, namespace: name },
    imagePullSecrets: secrets.map(({ key }) => ({ name: key })),
  });
  const tolerating = (name, tolerations) => inSpace(deployment(name, {}, { tolerations }), name);

  test.concurrent.each([
    ["namespaces", (name, list) => hooks(name, "namespaceSelector", list), [ours]],
    ["objects", (name, list) => hooks(name, "objectSelector", list), [ours]],
    ["no-selector", (name, list) => hooks(name, "namespaceSelector", list), []],
    ["pull-secrets", account, [ours]],
    ["tolerations", tolerating, [ours]],
  ])("%s", async (name, make, list) => {
    await bed.install(name, {}, [make(name, list)]);
    const appended = make(name, [...list, theirs]);
    await bed.patch(appended, appended, "platform");
    await bed.resyncs(name, 1);
    await bed.change(name, { patches: [labelPatch(".*", { a: "b" })] });
    await expectPeace(name);
    expect(await bed.read(appended)).toMatchObject(appended);
  });

  test.concurrent("but not a rule that is appended to a role", async () => {
    const rule = (resource) => ({ apiGroups: [""], resources: [resource], verbs: ["get"] });
    const metadata = { name: "rules" };
    const role = { apiVersion: "rbac.authorization.k8s.io/v1", kind: "ClusterRole", metadata, rules: [rule("pods")] };
    await bed.install("rules", {}, [role]);
    await bed.patch(role, { rules: [rule("pods"), rule("secrets")] }, "platform");
    await eventually(async () => expect((await bed.read(role)).rules).toEqual(role.rules));
  });
});

describe("a Job with a TTL", () => {
  const job = (name, image = "example.com/once:v1") => ({
    apiVersion: "batch/v1",
    kind: "Job",
    metadata: { name, namespace: name },
    spec: {
      ttlSecondsAfterFinished: 0,
      template: { spec: { restartPolicy: "Never", containers: [{ name: "once", image }] } },
    },
  });
  const time = "2026-01-01T00:00:00Z";
  const conditions = ["SuccessCriteriaMet", "Complete"].map((type) => ({ type, status: "True" }));
  const status = { startTime: time, completionTime: time, succeeded: 1, conditions };

  test.concurrent("is not run again once it has finished, until its render changes", async () => {
    const provider = await bed.create("finished", {}, [job("finished")]);
    await bed.until(provider, "ProviderInstalled");
    await bed.patch(job("finished"), { status }, "job-controller", "status");
    await bed.until(provider);
    // The TTL controller deletes in the foreground, and the garbage collector then takes the finalizer off.
    await bed.kubectl("delete job finished -n finished --cascade=foreground --wait=false");
    await bed.resyncs("finished", 1);
    expect(condition(await bed.read(provider), "Ready").status).toBe("True");
    await bed.patch(job("finished"), { metadata: { finalizers: null } });
    await bed.resyncs("finished", 2);
    expect(await bed.read(job("finished"))).toBeUndefined();
    expect(condition(await bed.read(provider), "Ready").status).toBe("True");

    await bed.put(releaseConfigMap("finished", [job("finished", "example.com/once:v2")], "v1.1.0"));
    await bed.change("finished", { version: "v1.1.0" }, "Progressing");
    expect(await bed.read(job("finished"))).toBeDefined();
  });

  test.concurrent("comes back when it is deleted unfinished", async () => {
    await bed.until(await bed.create("unfinished", {}, [job("unfinished")]), "ProviderInstalled");
    const first = await bed.read(job("unfinished"));
    await bed.cluster.client.delete(first);
    await eventually(async () => (await bed.read(first)).metadata.uid !== first.metadata.uid);
  });
});

test.concurrent("replicas that a client set through the scale subresource go back, without an autoscaler", async () => {
  const drift = { mode: "Report" };
  await bed.install("scaled", { drift }, [deployment("scaled")]);
  const live = await bed.get("Deployment", "scaled");
  const scale = () => bed.patch(live, { spec: { replicas: 5 } }, "keda-dashboard", "scale");
  await scale();
  await bed.until(sampleProvider("scaled"), "Drifted");
  await bed.change("scaled", { drift, deployment: { replicas: 2 } });
  expect((await bed.read(live)).spec.replicas).toBe(2);
  await bed.change("scaled", { deployment: { replicas: 2 } });
  await scale();
  await eventually(async () => (await bed.read(live)).spec.replicas === 2);
});

test.concurrent("a slow rival is named, and the repairs slow down", async () => {
  const contested = configMap("slow", { owner: "us" }, "slow");
  const provider = await bed.install("slow", {}, [contested]);
  const isRepaired = async () => (await bed.read(contested)).data.owner === "us";
  for (let round = 0; round < 5; round++) {
    await sleep(1500);
    await bed.patch(contested, { data: { owner: "them" } }, "gitops-tool");
    await eventually(isRepaired);
  }
  expect(condition(await bed.until(provider, "Drifted"), "Drifted")).toMatchObject({
    reason: "Contested",
    message: "ConfigMap/slow was changed by gitops-tool; it keeps changing back, so repairs are slowed",
  });
  await bed.patch(contested, { data: { owner: "them" } }, "gitops-tool");
  await eventually(isRepaired);
});

test.concurrent("a rival that never pauses is named too, and does not keep an upgrade out", async () => {
  const contested = configMap("restless", { beat: "none", release: "1" }, "restless");
  const provider = await bed.install("restless", {}, [contested]);
  await bed.put(releaseConfigMap("restless", [configMap("restless", { beat: "none", release: "2" })], "v1.1.0"));
  let isOver = false;
  const rival = (async () => {
    for (let beat = 0; !isOver; beat++) await bed.patch(contested, { data: { beat: `${beat}` } }, "heartbeat");
  })();
  try {
    expect(condition(await bed.until(provider, "Drifted"), "Drifted").message).toContain("changed by heartbeat");
    await bed.change("restless", { version: "v1.1.0" });
    expect((await bed.read(contested)).data.release).toBe("2");
  } finally {
    isOver = true;
    await rival;
  }
});

test.concurrent("drift mode Off leaves an edited or a deleted CRD as it is", async () => {
  const definition = crd("off.example.com");
  const provider = await bed.install("off", { drift: { mode: "Off" } }, [definition, widget("off.example.com")]);
  await bed.patch(
    definition,
    { spec: { names: { shortNames: ["mine"] } }, metadata: { labels: null } },
    "kubectl-edit",
  );
  await bed.resyncs("off", 1);
  expect((await bed.read(definition)).spec.names.shortNames).toEqual(["mine"]);
  await bed.remove(definition);
  await expectPeace("off");
  expect(await bed.read(definition)).toBeUndefined();
  await bed.put(provider);
  await bed.change("off", {});
  expect(await bed.read(inSpace(widget("off.example.com"), "off"))).toBeDefined();
});

test.concurrent("an ignored field keeps its value through an upgrade that cannot be dry-run", async () => {
  const group = "ignored.example.com";
  const release = (spec) => {
    const properties = Object.fromEntries(Object.keys(spec).map((field) => [field, { type: "string" }]));
    const schema = { type: "object", properties: { spec: { type: "object", properties } } };
    return [crd(group, ["v1"], schema), widget(group, { spec })];
  };
  const drift = { ignore: [{ target: { kind: "Widget" }, paths: ["spec.level"] }] };
  await bed.install("ignored", { drift }, release({ level: "release" }));
  const live = inSpace(widget(group), "ignored");
  await bed.patch(live, { spec: { level: "mine" } }, "kubectl-patch");
  await bed.put(releaseConfigMap("ignored", release({ level: "release", extra: "new" }), "v1.1.0"));
  await bed.change("ignored", { drift, version: "v1.1.0" });
  expect((await bed.read(live)).spec).toEqual({ level: "mine", extra: "new" });
});
