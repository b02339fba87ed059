import { join } from "node:path";
import { createProgram } from "../../src/cli/program.js";
import { folderWith } from "../support/cli.js";
import { namespace, useCluster } from "../support/cluster.js";
import { template } from "../support/install.js";
import { describeWith } from "../support/needs.js";

const providersIn = (objects) => objects.filter(({ kind }) => kind.endsWith("Provider"));
const providersOf = async (values) => providersIn(await template(values));
const specsIn = (objects) => Object.fromEntries(providersIn(objects).map(({ kind, spec }) => [kind, spec]));
const find = (objects, wanted) => objects.find(({ kind }) => kind === wanted);
const podIn = (objects) => find(objects, "Deployment").spec.template.spec;

describeWith("helm")("the chart's values", () => {
  test("implies core and kubeadm, in upstream's namespaces", async () => {
    const providers = await providersOf({ infrastructure: { docker: {} }, addon: { helm: { namespace: "addons" } } });
    expect(providers.map(({ kind, metadata }) => `${kind} ${metadata.namespace}/${metadata.name}`).sort()).toEqual([
      "AddonProvider addons/helm",
      "BootstrapProvider capi-kubeadm-bootstrap-system/kubeadm",
      "ControlPlaneProvider capi-kubeadm-control-plane-system/kubeadm",
      "CoreProvider capi-system/cluster-api",
      "InfrastructureProvider docker-infrastructure-system/docker",
    ]);
  });

  test("passes a whole spec through, and lets the shared configSecret win", async () => {
    const spec = {
      version: "v1.12.0",
      manager: { verbosity: 4 },
      drift: { mode: "Report" },
      patches: [{ patch: "a: {{ b }}\n" }, { patch: { a: null } }],
    };
    const additionalManifests = { name: "extra", manifests: "kind: A\n---\nkind: B\n" };
    const objects = await template({
      configSecret: { name: "shared" },
      core: { "cluster-api": { ...spec, createNamespace: false, configSecret: { name: "own" }, additionalManifests } },
    });
    expect(objects.find(({ kind }) => kind === "CoreProvider").spec).toEqual({
      ...spec,
      configSecret: { name: "shared" },
      additionalManifests: { name: "extra" },
    });
    expect(objects.find(({ kind }) => kind === "ConfigMap").data.manifests).toBe(additionalManifests.manifests);
    expect(objects.filter(({ kind }) => kind === "Namespace")).toEqual([]);
    expect(JSON.stringify(objects)).not.toContain("helm.sh/hook");
  });

  test("turns upstream's values into flags that the operator takes", async () => {
    const values = {
      logLevel: 4,
      leaderElection: { leaseDuration: "30s", renewDeadline: "20s" },
      healthAddr: ":8081",
      insecureDiagnostics: true,
      watchConfigSecret: true,
      image: { manager: { registry: "r.example", digest: "sha256:abc" } },
      podLabels: { team: "a" },
      podDnsPolicy: "Default",
      env: { manager: [{ name: "HTTPS_PROXY", value: "p" }] },
    };
    const { template: pod } = (await template(values)).find(({ kind }) => kind === "Deployment").spec;
    const [container] = pod.spec.containers;
    expect(pod).toMatchObject({ metadata: { labels: { team: "a" } }, spec: { dnsPolicy: "Default" } });
    expect(container).toMatchObject({
      image: "r.example/provider-operator@sha256:abc",
      env: values.env.manager,
      ports: [{ containerPort: 8081 }, {}],
    });
    const run = createProgram().commands.find((command) => command.name() === "run");
    expect(run.parseOptions(container.args.slice(1))).toEqual({ operands: [], unknown: [] });
    expect(run.opts()).toMatchObject({
      v: 4,
      leaderElect: true,
      leaderElectLeaseDuration: 30_000,
      healthAddr: { port: 8081 },
      insecureDiagnostics: true,
    });
  });

  test("leaves the version of an implied kubeadm provider empty", async () => {
    const objects = await template({
      core: { "cluster-api": { version: "v1.13.5" } },
      infrastructure: { metal3: null },
    });
    expect(specsIn(objects)).toEqual({
      CoreProvider: { version: "v1.13.5" },
      BootstrapProvider: {},
      ControlPlaneProvider: {},
      InfrastructureProvider: {},
    });
  });

  test("a provider that is not enabled is left out, and implies nothing", async () => {
    const off = { enabled: false };
    expect(await providersOf({ infrastructure: { docker: off } })).toEqual([]);
    const specs = specsIn(
      await template({ infrastructure: { docker: { enabled: true } }, bootstrap: { kubeadm: off } }),
    );
    expect(specs).toEqual({ CoreProvider: {}, ControlPlaneProvider: {}, InfrastructureProvider: {} });
  });

  test.each([
    ["true", true],
    ["True", true],
    ["yes", true],
    ["false", false],
    ["FALSE", false],
    ["off", false],
  ])("takes a provider's string %j as a boolean", async (text, value) => {
    const valuesWith = (flag) => ({
      core: {
        "cluster-api": {
          createNamespace: flag,
          manager: { featureGates: { A: flag }, metrics: { insecureDiagnostics: flag } },
        },
      },
      addon: { helm: { enabled: flag } },
    });
    const objects = await template(valuesWith(text));
    expect(specsIn(objects).CoreProvider.manager.metrics.insecureDiagnostics).toBe(value);
    expect(objects).toEqual(await template(valuesWith(value)));
  });

  test.each([true, false])("takes the operator's switches and numbers as strings (%s)", async (flag) => {
    const valuesWith = (enabled, number) => ({
      ...{ leaderElection: { enabled }, webhook: { enabled }, podDisruptionBudget: { enabled } },
      ...{ replicaCount: number, logLevel: number },
    });
    expect(await template(valuesWith(String(flag), "2"))).toEqual(await template(valuesWith(flag, 2)));
  });

  test("merges each provider over providerDefaults, and puts the shared patches first", async () => {
    const [shared, own] = [{ patch: "a: b" }, { patch: "c: d" }];
    const providerDefaults = { suspend: true, manager: { featureGates: { A: true, B: true } }, patches: [shared] };
    const helm = { suspend: false, manager: { featureGates: { B: false } }, patches: [own] };
    expect(specsIn(await template({ providerDefaults, addon: { helm } }))).toEqual({
      CoreProvider: providerDefaults,
      AddonProvider: { suspend: false, manager: { featureGates: { A: true, B: false } }, patches: [shared, own] },
    });
  });

  test("neither Helm, Argo CD nor Flux may remove a CRD, a Provider, or what a Provider needs", async () => {
    const values = { core: { "cluster-api": { additionalManifests: { name: "extra", manifests: "kind: A" } } } };
    const objects = await template(values, "--include-crds");
    for (const kind of ["CustomResourceDefinition", "Namespace", "ConfigMap", "CoreProvider"]) {
      expect(find(objects, kind).metadata.annotations).toMatchObject({
        "helm.sh/resource-policy": "keep",
        "argocd.argoproj.io/sync-options": "Prune=false,Delete=false",
        // Without it, what was spared would keep the Application out of sync.
        "argocd.argoproj.io/compare-options": "IgnoreExtraneous",
        "kustomize.toolkit.fluxcd.io/prune": "disabled",
      });
    }
  });

  test("makes a policy of each value that is not null, and gives Providers labels to select by", async () => {
    const company = { selector: { matchLabels: { tier: "1" } }, patches: [{ target: {}, patch: "a: ${B}" }] };
    const objects = await template({
      policies: { company, gone: null },
      core: { "cluster-api": { labels: { tier: 1 } } },
    });
    const policies = objects.filter(({ kind }) => kind === "ProviderPolicy");
    expect(policies.map(({ metadata, spec }) => [metadata.name, spec])).toEqual([["company", company]]);
    const { metadata, spec } = find(objects, "CoreProvider");
    expect([metadata.labels, spec]).toEqual([{ tier: "1" }, {}]);
    expect(metadata.annotations["operator.cluster.x-k8s.io/after-policies"]).toBe("company");
  });

  test("Argo CD takes an Application's health from the Providers, and not from their CRDs", async () => {
    const objects = await template({ core: { "cluster-api": {} } }, "--include-crds");
    const ignored = objects.filter(({ metadata }) => metadata.annotations?.["argocd.argoproj.io/ignore-healthcheck"]);
    expect(ignored.map(({ kind }) => kind)).toEqual(Array(8).fill("CustomResourceDefinition"));
  });

  test.each([
    ["controlplane", { controlplane: { rke2: {} } }],
    ["imageMirror", { policies: { company: { imageMirror: [] } } }],
    ["verison", { core: { "cluster-api": { verison: "v1.12.0" } } }],
    ["featuregates", { addon: { helm: { manager: { featuregates: {} } } } }],
    ["spec", { addon: { helm: { spec: { version: "v1.0.0" } } } }],
    ["imageURL", { providerDefaults: { deployment: { containers: [{ name: "manager", imageURL: "a" }] } } }],
    ["repo", { image: { manager: { repo: "a" } } }],
    ["limits", { resources: { limits: {} } }],
  ])("refuses the misspelt key %s", async (key, values) => {
    await expect(template(values)).rejects.toThrow(new RegExp(`propert.* '?${key}'? .*allowed`));
  });
});

describeWith("helm")("the API server accepts what the chart makes of", () => {
  const bed = useCluster({ operator: false });

  async function accepted(values) {
    const objects = await template(values);
    const namespaces = new Set(objects.flatMap(({ metadata }) => metadata.namespace ?? []));
    await bed.cluster.put([...namespaces].map((name) => namespace(name)));
    await bed.kubectl(`apply --server-side --dry-run=server -f ${join(folderWith({ "a.yaml": objects }), "a.yaml")}`);
    return objects;
  }

  test("empty keys of a provider, which are dropped", async () => {
    const empty = {
      version: "",
      namespace: "",
      configSecret: {},
      fetchConfig: {},
      additionalManifests: {},
      patches: [],
    };
    const aws = { configSecret: { name: "", namespace: "" }, manager: { metrics: { diagnosticsAddress: "" } } };
    const objects = await accepted({
      core: { "cluster-api": { ...empty, deployment: null } },
      infrastructure: { aws },
    });
    expect(Object.values(specsIn(objects))).toEqual([{}, {}, {}, {}]);
  });

  test("keys of a provider that upstream's chart ignores, which reach the spec", async () => {
    const manager = { verbosity: 5, syncPeriod: "1m", metrics: { insecureDiagnostics: false } };
    const core = { manager, patches: [{ target: { kind: "Deployment" }, patch: "{}" }] };
    const azure = { additionalDeployments: { aso: { deployment: { replicas: 2 } } } };
    const objects = await accepted({
      core: { "cluster-api": { ...core, enabled: true } },
      addon: { helm: { manager: { featureGates: { A: true, B: "false" } } } },
      infrastructure: { azure },
    });
    expect(specsIn(objects)).toMatchObject({
      CoreProvider: core,
      AddonProvider: { manager: { featureGates: { A: true, B: false } } },
      InfrastructureProvider: azure,
    });
  });

  test.each([
    [{ name: "shared" }, { name: "own", namespace: "aws" }, { name: "shared", namespace: "aws" }],
    [{ namespace: "shared" }, { name: "own" }, { name: "own", namespace: "shared" }],
    [{ namespace: "shared" }, {}, undefined],
  ])("the shared configSecret %j beside a provider's %j", async (configSecret, own, expected) => {
    const objects = await accepted({ configSecret, infrastructure: { aws: { configSecret: own } } });
    expect(specsIn(objects).InfrastructureProvider.configSecret).toEqual(expected);
  });

  test("empty addresses, which mean the default ports", async () => {
    const values = { healthAddr: "", diagnosticsAddress: "", profilerAddress: "", leaderElection: { enabled: false } };
    const [{ args, ports }] = podIn(await accepted(values)).containers;
    expect([args, ports.map(({ containerPort }) => containerPort)]).toEqual([["run"], [9440, 8443]]);
  });

  test.each([
    [false, ["config"]],
    [true, ["config", "webhook-cert"]],
  ])("the volume of upstream's certificate, which is left out (webhook: %s)", async (enabled, expected) => {
    const volumes = [
      { name: "cert", secret: { secretName: "capi-operator-webhook-service-cert" } },
      { name: "config", configMap: { name: "clusterctl" } },
    ];
    const manager = [
      { name: "cert", mountPath: "/tmp/k8s-webhook-server/serving-certs" },
      { name: "config", mountPath: "/config" },
    ];
    const pod = podIn(await accepted({ volumes, volumeMounts: { manager }, webhook: { enabled, caBundle: "PEM" } }));
    for (const list of [pod.volumes, pod.containers[0].volumeMounts])
      expect(list.map(({ name }) => name)).toEqual(expected);
  });

  test("upstream's keys that have no effect here, and sections set to null", async () => {
    const ignored = { enableHelmHook: false, contentionProfiling: true, watchConfigMap: true, global: { a: 1 } };
    Object.assign(ignored, { manager: { featureGates: { core: { A: true } } }, metricsBindAddr: ":8080" });
    expect(await accepted({ ...ignored, env: null, core: null, imagePullSecrets: {} })).toEqual(await template({}));
  });

  test.each([
    [{}, { maxUnavailable: 1 }],
    [{ minAvailable: "50%" }, { minAvailable: "50%" }],
  ])("a priority class, ServiceAccount annotations and the disruption budget %j", async (budget, expected) => {
    const objects = await accepted({
      priorityClassName: "system-cluster-critical",
      serviceAccount: { annotations: { role: "a" } },
      podDisruptionBudget: { enabled: true, ...budget },
    });
    const { selector } = find(objects, "Deployment").spec;
    expect(podIn(objects).priorityClassName).toBe("system-cluster-critical");
    expect(find(objects, "ServiceAccount").metadata.annotations).toEqual({ role: "a" });
    expect(find(objects, "PodDisruptionBudget").spec).toEqual({ selector, ...expected });
  });
});
