import { readDocument } from "../../src/manifest/yaml/read.js";
import { cli } from "../support/cli.js";
import {
  condition,
  configMap,
  crd,
  deployment,
  eventually,
  labelPatch,
  largeCrd,
  manager,
  managerPatch,
  namespace,
  objectWrites,
  releaseConfigMap,
  sampleObjects,
  sampleProvider,
  secret,
  sleep,
  useCluster,
} from "../support/cluster.js";

const bed = useCluster();

describe("one invalid object stops every write", () => {
  beforeAll(() => bed.install("invalid"));

  test.each([
    [
      { imagePullPolicy: "Sometimes" },
      'Deployment/invalid: spec.template.spec.containers[0].imagePullPolicy: Unsupported value: "Sometimes"',
    ],
    [{ resorces: {} }, 'containers[0].resorces: unknown field; did you mean "resources"?'],
    [{ workingDir: 5 }, "containers[0].workingDir: expected a string, found a number; put it in quotes"],
    [{ name: "manger", workingDir: "/" }, "containers[0].image: Required value"],
    [
      { resources: { limits: { memory: "lots" } } },
      "containers[0].resources.limits.memory: expected a quantity such as",
    ],
  ])("%j", async (fields, expected) => {
    const patches = [labelPatch("Service", { fine: "yes" }), managerPatch(fields, { name: "culprit" })];
    const writes = await bed.writesDuring(async () => {
      const { message } = await bed.change("invalid", { patches }, "InvalidObject");
      expect(message).toContain(expected);
      expect(message).toMatch(/\((?:set|patched) by patch "culprit"\)/);
    });
    expect(objectWrites(writes)).toEqual([]);
  });

  test("on a first install too, and for a custom resource whose CRD is not there yet", async () => {
    const schema = {
      type: "object",
      properties: { spec: { type: "object", properties: { size: { type: "integer" } } } },
    };
    const widget = { apiVersion: "first.example.com/v1", kind: "Widget", metadata: { name: "w" }, spec: { sise: 1 } };
    const writes = await bed.writesDuring(async () => {
      const provider = await bed.create("first", {}, [
        ...sampleObjects("first"),
        crd("first.example.com", ["v1"], schema),
        widget,
      ]);
      expect((await bed.outcome(provider, "InvalidObject")).message).toContain(
        'Widget/w: spec.sise: unknown field; did you mean "size"? (set by the release)',
      );
    });
    expect(objectWrites(writes)).toEqual([]);
  });
});

test("a custom resource may use a field that its CRD gains in the same upgrade", async () => {
  const objects = (fields) => [
    crd("grow.example.com", ["v1"], {
      type: "object",
      properties: Object.fromEntries(fields.map((field) => [field, { type: "string" }])),
    }),
    {
      apiVersion: "grow.example.com/v1",
      kind: "Widget",
      metadata: { name: "w", namespace: "grow" },
      ...Object.fromEntries(fields.map((field) => [field, "x"])),
    },
  ];
  await bed.install("grow", {}, objects(["a"]));
  await bed.put(releaseConfigMap("grow", objects(["a", "b"]), "v1.1.0"));
  await bed.change("grow", { version: "v1.1.0" });
  expect(await bed.read(objects([])[1])).toMatchObject({ a: "x", b: "x" });
});

describe("a large CRD is created in one write", () => {
  test("if it has a dummy caBundle, which an established CRD may not have", async () => {
    const large = largeCrd("dummy.example.com");
    const clientConfig = { caBundle: btoa("dummy"), service: { name: "dummy", namespace: "dummy" } };
    large.spec.conversion = { strategy: "Webhook", webhook: { clientConfig, conversionReviewVersions: ["v1"] } };
    await bed.create("dummy", {}, [large]);
    await eventually(async () => (await bed.read(large))?.spec.conversion.strategy === "Webhook");
    expect((await bed.read(large)).metadata.generation).toBe(1);
  });

  test("if a policy of the cluster refuses its placeholder", async () => {
    const large = largeCrd("strict.example.com");
    const [apiVersion, metadata] = ["admissionregistration.k8s.io/v1", { name: "labelled-crds" }];
    const resourceRules = [
      {
        apiGroups: ["apiextensions.k8s.io"],
        apiVersions: ["*"],
        operations: ["CREATE"],
        resources: ["customresourcedefinitions"],
        resourceNames: [large.metadata.name],
      },
    ];
    const validations = [{ expression: "has(object.metadata.labels)" }];
    await bed.put(
      {
        apiVersion,
        kind: "ValidatingAdmissionPolicy",
        metadata,
        spec: { matchConstraints: { resourceRules }, validations },
      },
      {
        apiVersion,
        kind: "ValidatingAdmissionPolicyBinding",
        metadata,
        spec: { policyName: metadata.name, validationActions: ["Deny"] },
      },
    );
    await eventually(() =>
      bed.cluster.client.apply(large, { dryRun: true }).then(
        () => false,
        ({ code }) => code === 422,
      ),
    );
    await bed.install("strict", {}, [large]);
    expect(await bed.read(large)).toMatchObject({ metadata: { generation: 1 }, spec: large.spec });
  });
});

test("a CRD that is never established keeps the Provider from Ready, and an upgrade from its workloads", async () => {
  const { spec, ...first } = largeCrd("clash.example.com");
  const clashing = (plural) => ({
    ...first,
    metadata: { name: `${plural}.clash.example.com` },
    spec: { ...spec, names: { ...spec.names, plural } },
  });
  await bed.install("clash", {}, [{ ...first, spec }, deployment("clash")]);
  const fresh = await bed.create("fresh", {}, [clashing("gadgets")]);
  expect((await bed.outcome(fresh, "WorkloadFailed")).message).toContain("gadgets.clash.example.com has names that");

  await bed.put(releaseConfigMap("clash", [clashing("gizmos"), deployment("clash", { image: "new" })], "v1.1.0"));
  expect((await bed.change("clash", { version: "v1.1.0" }, "InstallFailed")).message).toContain("has names that");
  await sleep(2000);
  expect(manager(await bed.get("Deployment", "clash")).image).toBe("example.com/manager:v1");
  await bed.remove(sampleProvider("clash"));
});

test("one edited patch writes the kept revision, that object, the status and an Event, with a compact diff", async () => {
  await bed.install("minimal");
  const writes = await bed.writesDuring(() =>
    bed.change("minimal", { patches: [labelPatch("Service", { team: "a" })] }),
  );
  expect(writes).toEqual([
    "patch secrets infrastructure-minimal-rollback",
    "patch services minimal",
    "patch infrastructureproviders/status minimal",
    "create events",
  ]);

  const { status } = await bed.change("minimal", {
    patches: [labelPatch("Service", { team: "a" }), managerPatch({ image: "example.com/manager:v2" })],
  });
  expect(status.lastChange.diff.split("\n")).toEqual([
    "update Deployment/minimal (its pod template changes, so it will roll out)",
    "- spec.template.spec.containers[name=manager].image: example.com/manager:v1",
    "+ spec.template.spec.containers[name=manager].image: example.com/manager:v2",
    expect.stringMatching(/^ {2}\(\d+ fields unchanged\)$/),
  ]);
  await eventually(async () =>
    expect((await bed.events("minimal")).map(({ message }) => message)).toContain(status.lastChange.diff),
  );
});

test("what the server normalises is no difference", async () => {
  const objects = [
    deployment(
      "normal",
      {
        resources: { limits: { memory: "1.5Gi", cpu: 0.5 } },
        ports: [{ containerPort: 80 }],
        env: [
          { name: "A", value: "1" },
          { name: "A", value: "2" },
        ],
      },
      { volumes: [{ name: "v", emptyDir: {} }] },
    ),
    {
      apiVersion: "rbac.authorization.k8s.io/v1",
      kind: "RoleBinding",
      metadata: { name: "normal", annotations: {} },
      subjects: [],
      roleRef: { apiGroup: "rbac.authorization.k8s.io", kind: "ClusterRole", name: "view" },
    },
    secret("normal", { key: "value" }),
  ];
  await bed.install("normal", {}, objects);
  expect(manager(await bed.get("Deployment", "normal")).env).toEqual([{ name: "A", value: "2" }]);
  expect(objectWrites(await bed.writesDuring(() => bed.change("normal", { drift: { mode: "Report" } })))).toEqual([]);
  expect(condition(await bed.read(sampleProvider("normal")), "Drifted")).toBeUndefined();
});

test("a Deployment can change to the Recreate strategy, which its defaults would forbid", async () => {
  await bed.install("strategy");
  await bed.change("strategy", {
    patches: [{ target: { kind: "Deployment" }, patch: "spec: {strategy: {type: Recreate}}" }],
  });
  expect((await bed.get("Deployment", "strategy")).spec.strategy).toEqual({ type: "Recreate" });
});

test("an immutable field is shown as a diff, and recreate opts in to replacing the object", async () => {
  await bed.install("immutable");
  const uid = async () => (await bed.get("Deployment", "immutable")).metadata.uid;
  const before = await uid();
  const patches = [
    {
      target: { kind: "Deployment" },
      patch: "spec: {selector: {matchLabels: {tier: a}}, template: {metadata: {labels: {tier: a}}}}",
    },
  ];
  expect((await bed.change("immutable", { patches }, "ImmutableField")).message.split("\n")).toEqual([
    "Deployment/immutable: spec.selector (set by patches[0]) is immutable:",
    "+ spec.selector.matchLabels.tier: a",
    "Undo the change, or add {kind: Deployment, name: immutable} to spec.recreate to have it deleted and created again.",
    "Nothing was written.",
  ]);
  const recreate = [{ kind: "Deployment" }];
  await bed.change(
    "immutable",
    { patches: [...patches, managerPatch({ imagePullPolicy: "Typo" })], recreate },
    "InvalidObject",
  );
  expect(await uid()).toBe(before);
  await bed.change("immutable", { patches, recreate });
  expect(await uid()).not.toBe(before);
});

test("a CRD may not drop a stored version", async () => {
  await bed.install("stored", {}, [crd("stored.example.com", ["v1"])]);
  await bed.put(releaseConfigMap("stored", [configMap("stored", {}), crd("stored.example.com", ["v2"])], "v1.1.0"));
  const outcome = await bed.change("stored", { version: "v1.1.0" }, "InvalidObject");
  expect(outcome.message).toContain("spec.versions: drops the stored version v1");
  expect(condition(outcome, "ProviderUpgraded")).toMatchObject({ status: "False", reason: "ComponentsUpgradeError" });
  expect(await bed.get("ConfigMap", "stored")).toBeUndefined();
  expect(condition(await bed.change("stored", {}), "ProviderUpgraded")).toBeUndefined();
});

test("an object of another Provider is refused until that lets go of it", async () => {
  const role = sampleObjects("holder")[1];
  await bed.install("holder");
  const provider = await bed.create("claimant", {}, [role, configMap("claimant", {})]);
  expect((await bed.outcome(provider, "OwnedByAnotherProvider")).message).toContain(
    "ClusterRole/holder belongs to InfrastructureProvider holder/holder",
  );
  await bed.change("holder", { patches: [{ target: { kind: "ClusterRole" }, patch: "$patch: delete" }] });
  await bed.until(provider);
  expect((await bed.read(role)).metadata.labels["cluster.x-k8s.io/provider"]).toBe("infrastructure-claimant");
});

test("a lower minor version is refused, and a lower patch is not", async () => {
  const versions = ["v1.1.0", "v1.1.1"].map((version) => releaseConfigMap("down", sampleObjects("down"), version));
  await bed.put(namespace("down"), ...versions);
  await bed.install("down", { version: "v1.1.1" });
  await bed.change("down", { version: "v1.0.0" }, "UnsupportedProviderDowngradeReason");
  expect((await bed.change("down", { version: "v1.1.0" })).status.installedVersion).toBe("v1.1.0");
});

test("a core provider may not move to a contract that the others do not fit", async () => {
  await bed.put(releaseConfigMap("cluster-api", sampleObjects("cluster-api"), "v1.1.0", "v1beta1"));
  expect((await bed.change("cluster-api", { version: "v1.1.0" }, "CAPIVersionIncompatibility")).message).toContain(
    "has contract v1beta2, which does not work with contract v1beta1",
  );
  await bed.change("cluster-api", {});
});

test("changed configuration rolls only the workloads that use it", async () => {
  const objects = (value, keys) => [
    configMap("settings", { value }),
    secret("keys", keys),
    deployment("reads-map", { envFrom: [{ configMapRef: { name: "settings" } }] }),
    deployment("reads-secret", {}, { volumes: [{ name: "keys", secret: { secretName: "keys" } }] }),
    deployment("reads-nothing"),
  ];
  const generations = async () =>
    (await bed.list("Deployment", { namespace: "roll" })).map(
      ({ metadata }) => `${metadata.name} ${metadata.generation}`,
    );
  await bed.install("roll", {}, objects("1", { a: "1", b: "2" }));
  expect((await bed.get("Deployment", "reads-map", "roll")).spec.template.metadata.annotations).toBeUndefined();
  await bed.writesDuring(() => bed.put(releaseConfigMap("roll", objects("2", { a: "1", b: "2" }))));
  expect(await generations()).toEqual(["reads-map 2", "reads-nothing 1", "reads-secret 1"]);
  await bed.writesDuring(() => bed.put(releaseConfigMap("roll", objects("2", { a: "1" }))));
  expect(await generations()).toEqual(["reads-map 2", "reads-nothing 1", "reads-secret 2"]);
  expect(Object.keys((await bed.get("Secret", "keys", "roll")).data)).toEqual(["a"]);
});

test("a rollout past its deadline stalls, and a new spec is taken at once", async () => {
  bed.cluster.stuck.add("deadline");
  const provider = await bed.create("deadline");
  await bed.until(provider, "ProviderInstalled");
  const status = {
    observedGeneration: 1,
    conditions: [{ type: "Progressing", status: "False", reason: "ProgressDeadlineExceeded" }],
  };
  await bed.kubectl([
    "patch",
    "deployment",
    "deadline",
    "-n",
    "deadline",
    "--subresource=status",
    "--type=merge",
    "-p",
    JSON.stringify({ status }),
  ]);
  await bed.until(provider, "Stalled", "True", "WorkloadFailed");
  const outcome = await bed.change(
    "deadline",
    { patches: [managerPatch({ image: "example.com/fixed:v1" })] },
    "Progressing",
  );
  expect(condition(outcome, "Stalled")).toBeUndefined();
});

test("a secret value is in no log, Event, status or diff, whatever fails", async () => {
  const [first, second] = ["marker-7f3a9c1e5b", "marker-d4e8b2a6c0"];
  const objects = [
    secret("token", { token: "${TOKEN}" }),
    deployment("leak", { args: ["--token=${TOKEN}"], env: [{ name: "T", value: "${TOKEN^^}" }] }),
  ];
  const spec = { configSecret: { name: "vars" } };
  const seen = [];
  const record = async () => seen.push(JSON.stringify((await bed.read(sampleProvider("leak"))).status));
  await bed.put(namespace("leak"), secret("vars", { TOKEN: first }, "leak"));
  await bed.install("leak", spec, objects);
  await bed.writesDuring(() => bed.put(secret("vars", { TOKEN: second }, "leak"))).then(record);
  expect(seen[0]).toContain("*** (after)");
  await bed.writesDuring(() => bed.kubectl("set env deployment/leak -n leak T=other")).then(record);

  const operation = (op) => ({ ...spec, patches: [{ target: { kind: "Deployment" }, patch: [op] }] });
  const arg = "/spec/template/spec/containers/0/args/0";
  await bed.change("leak", operation({ op: "test", path: arg, value: "x" }), "ComponentsPatchError").then(record);
  await bed
    .change("leak", operation({ op: "copy", from: arg, path: "/metadata/labels/a" }), "InvalidObject")
    .then(record);
  await bed.change("leak", operation({ op: "copy", from: arg, path: "/spec/replicas" }), "InvalidObject").then(record);
  await bed.change("leak", spec);
  await bed.writesDuring(() => bed.put(secret("vars", { TOKEN: `${first}\n  - ["${second}` }, "leak"))).then(record);
  expect(seen.at(-1)).toContain("invalid YAML");

  // Here nothing knows the live value: only that a variable fills its field.
  const files = { "p.yaml": [secret("vars", { TOKEN: "a-third-value" }, "leak"), sampleProvider("leak", spec)] };
  const diff = await cli(`diff -f p.yaml --full --kubeconfig ${bed.cluster.plane.kubeconfig}`, { files });
  expect(diff.stdout).toContain("update Secret/token");
  const everything = [
    ...seen,
    bed.operator.output,
    JSON.stringify(await bed.events("leak")),
    diff.stdout,
    diff.stderr,
  ].join("\n");
  for (const marker of [first, second, "a-third-value"]) {
    for (const form of [marker, marker.toUpperCase(), btoa(marker).replace(/=+$/, "")])
      expect(everything).not.toContain(form);
  }
});

test("a secret that the render no longer holds stays masked, in diff and after a restart", async () => {
  const TOKEN = "marker-5c1d8e7a90";
  const objects = [deployment("former", { env: [{ name: "T", value: "${TOKEN}" }] })];
  const spec = { configSecret: { name: "vars" } };
  await bed.put(namespace("former"), secret("vars", { TOKEN }, "former"));
  await bed.install("former", spec, objects);
  await bed.operator.stop();
  const next = sampleProvider("former", { version: "v1.1.0" });
  await bed.put(releaseConfigMap("former", [deployment("former")], "v1.1.0"), next);
  const diff = await cli(`diff -f p.yaml --kubeconfig ${bed.cluster.plane.kubeconfig}`, {
    files: { "p.yaml": [next] },
  });
  await bed.startOperator();
  const { status } = await bed.until(next);
  // The log follows the status.
  await eventually(() => bed.operator.output.includes("***"));
  for (const text of [diff.stdout, status.lastChange.diff, bed.operator.output]) {
    expect(text).toMatch(/env\S*\.value: \W*\*\*\*/);
    expect(text).not.toContain(TOKEN);
  }
});

test("an upgrade whose pods never start can also be called off by lowering installedVersion by hand", async () => {
  await bed.install("back");
  bed.cluster.stuck.add("back");
  await bed.put(releaseConfigMap("back", [deployment("back", { image: "example.com/manager:v2" })], "v1.1.0"));
  await bed.change("back", { version: "v1.1.0" }, "Progressing");
  await bed.put(sampleProvider("back", { version: "v1.1.0", suspend: true }));
  await bed.until(sampleProvider("back"), "Suspended");
  const status = JSON.stringify({ status: { installedVersion: "v1.0.0" } });
  await bed.kubectl(`patch infrastructureprovider back -n back --subresource=status --type=merge -p ${status}`);
  bed.cluster.stuck.delete("back");
  await bed.change("back", {});
  expect(manager(await bed.get("Deployment", "back")).image).toBe("example.com/manager:v1");
});

describe("diff against the cluster", () => {
  const diff = (...objects) =>
    cli(`diff -f p.yaml --kubeconfig ${bed.cluster.plane.kubeconfig}`, { files: { "p.yaml": objects } });
  beforeAll(() => bed.install("preview"));

  test("is empty for what is live", async () => {
    expect(await diff(sampleProvider("preview"))).toEqual({ code: 0, stdout: "", stderr: "" });
  });

  test("shows creates, changes, rollouts and prunes, and writes nothing", async () => {
    const patches = [managerPatch({ workingDir: "/" }), { target: { kind: "Service" }, patch: "$patch: delete" }];
    const extra = configMap("extra", { manifests: "{apiVersion: v1, kind: ConfigMap, metadata: {name: added}}" });
    const { code, stdout } = await diff(
      extra,
      sampleProvider("preview", { patches, additionalManifests: { name: "extra" } }),
    );
    expect(stdout.replace(/\d+ fields/, "N fields").split("\n")).toEqual([
      "InfrastructureProvider preview/preview",
      "update Deployment/preview (its pod template changes, so it will roll out) [roll]",
      "  + spec.template.spec.containers[name=manager].workingDir: /",
      "    (N fields unchanged)",
      "create ConfigMap/added [expand]",
      "delete Service/preview [switch]",
      "1 to create, 1 to change, 1 to delete, 1 workload will roll out",
      "",
    ]);
    expect(code).toBe(1);
    expect((await bed.get("Deployment", "preview")).metadata.generation).toBe(1);
  });

  test("warns of an index that the upgrade moves", async () => {
    const patch = [{ op: "replace", path: "/spec/template/spec/containers/0/args/0", value: "--leader-elect=false" }];
    const patches = [{ target: { kind: "Deployment" }, patch }];
    await bed.install("moved", { patches });
    const next = releaseConfigMap("moved", [deployment("moved", { args: ["--new", "--leader-elect"] })], "v1.1.0");
    const { stderr } = await diff(next, sampleProvider("moved", { version: "v1.1.0", patches }));
    expect(stderr).toContain("args[0] was --leader-elect, but is --new at v1.1.0");
    await bed.remove(sampleProvider("moved"));
  });

  test("marks what it cannot verify", async () => {
    const { code, stdout } = await diff(releaseConfigMap("unborn", sampleObjects("unborn")), sampleProvider("unborn"));
    expect(stdout).toContain("create Service/unborn (not verified in advance: namespace unborn does not exist yet)");
    expect(stdout).toContain("create ClusterRole/unborn\n");
    expect(code).toBe(1);
  });

  test("fails with 2 where the operator would refuse", async () => {
    const { code, stderr } = await diff(
      sampleProvider("preview", { patches: [managerPatch({ imagePullPolicy: "No" })] }),
    );
    expect([code, stderr]).toEqual([2, expect.stringContaining("imagePullPolicy: Unsupported value")]);
  });
});

test("status lists Providers with their warnings and newer versions", async () => {
  await bed.install("listed", { patches: [labelPatch("Nothing", { a: "b" })] });
  await bed.put(releaseConfigMap("listed", "", "v1.2.0"));
  const { stdout } = await cli(`status -n listed --context local --kubeconfig ${bed.cluster.plane.kubeconfig}`);
  expect(
    stdout
      .split("\n")
      .slice(0, 2)
      .map((line) => line.split(/ +/)),
  ).toEqual([
    ["NAMESPACE", "KIND", "NAME", "VERSION", "READY", "PATCHES", "WARNINGS", "NEWER"],
    ["listed", "InfrastructureProvider", "listed", "v1.0.0", "True", "1", "1", "v1.2.0"],
  ]);
  expect(stdout).toContain("warning: patches[0]: matches no object");
});

test("make-patch takes only the edit from a copy of live objects", async () => {
  await bed.install("copied");
  const rendered = await cli("render -f p.yaml", {
    files: { "p.yaml": [releaseConfigMap("copied", sampleObjects("copied")), sampleProvider("copied")] },
  });
  const live = await bed.kubectl("get deployment,service -n copied -o yaml --show-managed-fields");
  const files = {
    "a.yaml": rendered.stdout,
    "b.yaml": live.replace("image: example.com/manager:v1", "image: example.com/manager:v2"),
  };
  const [{ target, patch }, ...others] = JSON.parse((await cli("make-patch a.yaml b.yaml -o json", { files })).stdout);
  expect([target, readDocument(patch), others]).toEqual([
    { kind: "Deployment", name: "copied" },
    managerPatch({ image: "example.com/manager:v2" }).patch,
    [],
  ]);
});
