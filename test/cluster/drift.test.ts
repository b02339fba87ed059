import {
  condition,
  CONTROLLERS,
  eventually,
  labelPatch,
  manager,
  managerPatch,
  objectWrites,
  sampleObjects,
  sampleProvider,
  sleep,
  useCluster,
} from "../support/cluster.js";

const bed = useCluster({ controllers: CONTROLLERS });
const image = async (name) => manager(await bed.get("Deployment", name)).image;
const setImage = (name) => bed.kubectl(`set image deployment/${name} -n ${name} manager=example.com/other:v9`);
const patch = (target, body, manager = "kubectl-edit") =>
  bed.kubectl(["patch", ...target.split(" "), `--field-manager=${manager}`, "-p", JSON.stringify(body)]);

test("an edit is undone, and who made it is recorded", async () => {
  const provider = await bed.install("edited");
  await bed.writesDuring(() => setImage("edited"));
  expect(await image("edited")).toBe("example.com/manager:v1");
  const { lastChange } = (await bed.read(provider)).status;
  expect(lastChange.summary).toContain("drift: it was changed by kubectl-set");
  expect(lastChange.diff).toContain("- spec.template.spec.containers[name=manager].image: example.com/other:v9");
  expect((await bed.events("edited")).map(({ reason }) => reason)).toContain("DriftRepaired");
});

test("what kubectl adds is removed, and what a controller adds stays", async () => {
  await bed.install("add");
  const before = await bed.get("Deployment", "add");
  const containers = [
    { name: "manager", env: [{ name: "A", value: "b" }] },
    { name: "debug", image: "busybox" },
  ];
  await bed.writesDuring(async () => {
    await patch("deployment add -n add", { metadata: { annotations: { theirs: "1" } } }, "some-controller");
    await patch("deployment add -n add", {
      metadata: { labels: { mine: "1" }, annotations: { mine: "1" } },
      spec: { template: { spec: { containers } } },
    });
  });
  const after = await bed.get("Deployment", "add");
  expect(after.spec).toEqual(before.spec);
  expect([after.metadata.labels, after.metadata.annotations]).toEqual([before.metadata.labels, { theirs: "1" }]);
  expect(objectWrites(await bed.writesDuring(() => bed.kubectl("rollout restart deployment/add -n add")))).toEqual([]);

  const { spec: restarted } = await bed.get("Deployment", "add");
  await bed.writesDuring(() => bed.kubectl("rollout pause deployment/add -n add"));
  expect((await bed.get("Deployment", "add")).spec).toEqual(restarted);
});

test("deleted objects and removed fields come back", async () => {
  await bed.install("gone");
  await bed.writesDuring(async () => {
    await bed.kubectl("delete clusterrole/gone deployment/gone -n gone --wait=false");
    await bed.kubectl("label service gone -n gone cluster.x-k8s.io/provider-");
  });
  expect(await bed.get("ClusterRole", "gone")).toBeDefined();
  expect(await bed.get("Deployment", "gone")).toBeDefined();
  expect((await bed.get("Service", "gone")).metadata.labels["cluster.x-k8s.io/provider"]).toBe("infrastructure-gone");
});

test("Report records drift and leaves it, yet applies a changed spec", async () => {
  const drift = { mode: "Report" };
  const provider = await bed.install("report", { drift });
  expect(objectWrites(await bed.writesDuring(() => setImage("report")))).toEqual([]);
  expect(condition(await bed.read(provider), "Drifted").message).toBe("Deployment/report was changed by kubectl-set");
  expect((await bed.events("report")).find(({ reason }) => reason === "DriftDetected").message).toContain("other:v9");
  expect(
    objectWrites(
      await bed.writesDuring(() => bed.change("report", { drift, patches: [labelPatch("Service", { a: "b" })] })),
    ),
  ).toEqual(["patch secrets infrastructure-report-rollback", "patch services report"]);
  expect(condition(await bed.change("report", {}), "Drifted")).toBeUndefined();
  expect(await image("report")).toBe("example.com/manager:v1");
});

test("Off neither repairs nor records", async () => {
  const provider = await bed.install("off", { drift: { mode: "Off" } });
  const writes = await bed.writesDuring(() => Promise.all([setImage("off"), bed.kubectl("delete service off -n off")]));
  expect(objectWrites(writes)).toEqual([]);
  expect(condition(await bed.until(provider), "Drifted")).toBeUndefined();
});

test("an ignored path keeps its live value, even through another change", async () => {
  const drift = {
    ignore: [
      {
        target: { kind: "Deployment" },
        paths: ["spec.template.spec.containers[name=manager].image", "/spec/replicas"],
      },
    ],
  };
  await bed.install("ignore", { drift });
  const writes = await bed.writesDuring(() =>
    Promise.all([setImage("ignore"), bed.kubectl("scale deployment ignore -n ignore --replicas=3")]),
  );
  expect(objectWrites(writes)).toEqual([]);
  await bed.change("ignore", { drift, patches: [managerPatch({ workingDir: "/" })] });
  const live = await bed.get("Deployment", "ignore");
  expect([live.spec.replicas, manager(live).image, manager(live).workingDir]).toEqual([3, "example.com/other:v9", "/"]);
});

test("suspend stops all writes until it is lifted", async () => {
  await bed.install("pause");
  const patches = [labelPatch("Service", { a: "b" })];
  const writes = await bed.writesDuring(async () => {
    await bed.put(sampleProvider("pause", { suspend: true, patches }));
    await bed.until(sampleProvider("pause"), "Suspended");
    await setImage("pause");
  });
  expect(objectWrites(writes)).toEqual([]);
  await bed.change("pause", { patches });
  expect(await image("pause")).toBe("example.com/manager:v1");
});

test("replicas go back after kubectl scale, but belong to an autoscaler", async () => {
  await bed.install("scale");
  const replicas = async () => (await bed.get("Deployment", "scale")).spec.replicas;
  await bed.writesDuring(() => bed.kubectl("scale deployment scale -n scale --replicas=3"));
  expect(await replicas()).toBe(1);
  await bed.put({
    apiVersion: "autoscaling/v2",
    kind: "HorizontalPodAutoscaler",
    metadata: { name: "scale", namespace: "scale" },
    spec: { maxReplicas: 5, scaleTargetRef: { apiVersion: "apps/v1", kind: "Deployment", name: "scale" } },
  });
  const scale = () =>
    bed.kubectl([
      "patch",
      "deployment",
      "scale",
      "-n",
      "scale",
      "--subresource=scale",
      "--field-manager=scaler",
      "--type=merge",
      "-p",
      '{"spec":{"replicas":4}}',
    ]);
  expect(objectWrites(await bed.writesDuring(scale))).toEqual([]);
  await bed.change("scale", { patches: [managerPatch({ workingDir: "/" })] });
  expect(await replicas()).toBe(4);
});

test("aggregated rules and an injected caBundle are never fought over", async () => {
  const [, role] = sampleObjects("shared");
  role.metadata.labels = { gather: "me" };
  const aggregate = {
    ...role,
    metadata: { name: "shared-all" },
    aggregationRule: { clusterRoleSelectors: [{ matchLabels: { gather: "me" } }] },
    rules: [],
  };
  const hook = {
    name: "a.example.com",
    admissionReviewVersions: ["v1"],
    sideEffects: "None",
    clientConfig: { caBundle: "Cg==", service: { name: "s", namespace: "x" } },
  };
  const hooks = {
    apiVersion: "admissionregistration.k8s.io/v1",
    kind: "ValidatingWebhookConfiguration",
    metadata: { name: "shared" },
    webhooks: [hook],
  };
  await bed.install("shared", {}, [role, aggregate, hooks]);
  await eventually(async () => expect((await bed.read(aggregate)).rules).toEqual(role.rules));
  const caBundle = btoa("a certificate");
  const inject = () =>
    patch("validatingwebhookconfiguration shared", { webhooks: [{ name: hook.name, clientConfig: { caBundle } }] });
  expect(await bed.writesDuring(inject)).toEqual([]);
  await bed.change("shared", { patches: [labelPatch(".*", { a: "b" })] });
  expect((await bed.read(hooks)).webhooks[0].clientConfig.caBundle).toBe(caBundle);
  expect((await bed.read(aggregate)).rules).toEqual(role.rules);
});

test("repairs slow down against a rival that keeps writing, and win once it stops", async () => {
  const provider = await bed.install("rival");
  const [, role] = sampleObjects("rival");
  const rivals = { ...role, rules: [] };
  let contested;
  const writes = await bed.writesDuring(async () => {
    for (let round = 0; round < 60; round++) {
      await bed.cluster.put([rivals], "rival-controller");
      await sleep(60);
      contested ??= condition(await bed.read(provider), "Drifted");
    }
  });
  expect(contested).toMatchObject({
    reason: "Contested",
    message: expect.stringContaining("changed by rival-controller"),
  });
  expect(objectWrites(writes).length).toBeLessThan(15);
  await eventually(async () => expect((await bed.read(role)).rules).toEqual(role.rules));
  await eventually(async () => expect(condition(await bed.read(provider), "Drifted")).toBeUndefined());
});
