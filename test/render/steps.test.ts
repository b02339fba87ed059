import { deployment, namespace, sampleProvider } from "../../scripts/testbed/sample.js";
import { printManifests, renderProvider } from "../../src/index.js";

function render(objects, spec = {}, options = {}) {
  const provider = { ...sampleProvider("demo", spec), metadata: { name: "demo", namespace: "prod" } };
  return renderProvider(
    provider,
    { components: typeof objects === "string" ? objects : printManifests(objects) },
    options,
  );
}
const object = (apiVersion, kind, fields = {}, metadata = {}) => ({
  apiVersion,
  kind,
  metadata: { name: "a", ...metadata },
  ...fields,
});
const podOf = (spec, container, pod) => render([deployment("d", container, pod)], spec).objects[0].spec.template.spec;
const argsOf = (spec, args = []) => podOf(spec, { args }).containers[0].args;

describe("namespaces", () => {
  const service = { service: { name: "s", namespace: "demo" } };
  const injected = { annotations: { "cert-manager.io/inject-ca-from": "demo/serving-cert" } };

  test("objects and their references move", () => {
    const { objects } = render([
      namespace("demo"),
      object("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", {
        subjects: [{ namespace: "monitoring" }, { name: "group" }],
      }),
      object(
        "admissionregistration.k8s.io/v1",
        "MutatingWebhookConfiguration",
        { webhooks: [{ clientConfig: service }, { clientConfig: { url: "u" } }] },
        injected,
      ),
      object(
        "apiextensions.k8s.io/v1",
        "CustomResourceDefinition",
        { spec: { conversion: { webhook: { clientConfig: service } } } },
        injected,
      ),
      object("v1", "ConfigMap", { data: { a: "demo" } }, { namespace: "kube-system" }),
      object(
        "cert-manager.io/v1",
        "Certificate",
        { spec: { dnsNames: ["hook.demo.svc", "demo.demo.svc", "hook.demo"] } },
        { namespace: "demo" },
      ),
      object("cert-manager.io/v1", "Issuer"),
    ]);
    const moved = { service: { namespace: "prod" } };
    const metadata = { annotations: { "cert-manager.io/inject-ca-from": "prod/serving-cert" } };
    expect(objects).toMatchObject([
      { kind: "Issuer" },
      { spec: { dnsNames: ["hook.prod.svc", "demo.prod.svc", "hook.demo"] } },
      { subjects: [{ namespace: "prod" }, { name: "group" }] },
      { metadata, webhooks: [{ clientConfig: moved }, { clientConfig: { url: "u" } }] },
      { metadata, spec: { conversion: { webhook: { clientConfig: moved } } } },
      { metadata: { namespace: "prod" }, data: { a: "demo" } },
    ]);
    expect(objects[2].subjects[1]).toEqual({ name: "group" });
  });

  test("every cluster-scoped kind stays without one, and an object can ask to stay put", () => {
    const crd = object("apiextensions.k8s.io/v1", "CustomResourceDefinition", {
      spec: { group: "example.com", scope: "Cluster", names: { kind: "Zone" } },
    });
    const stays = object(
      "v1",
      "ConfigMap",
      {},
      { namespace: "kube-system", annotations: { "operator.cluster.x-k8s.io/keep-namespace": "true" } },
    );
    const { objects } = render([
      object("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicy"),
      crd,
      object("example.com/v1", "Zone"),
      stays,
    ]);
    expect(objects.map(({ metadata }) => metadata.namespace)).toEqual([undefined, undefined, undefined, "kube-system"]);
  });

  test("two Namespaces, or a malformed injection, are errors", () => {
    expect(() => render([namespace("a"), namespace("b")])).toThrow("more than one Namespace");
    const hook = object(
      "admissionregistration.k8s.io/v1",
      "ValidatingWebhookConfiguration",
      {},
      { annotations: { "cert-manager.io/inject-ca-from": "x" } },
    );
    expect(() => render([hook])).toThrow("must be namespace/name");
  });
});

test("a variable is typed after substitution, and short images and unknown fields pass", () => {
  const text = printManifests([deployment("d", { image: "nginx:1.27", novel: true })]).replace(
    "replicas: 1",
    "replicas: ${N:=2}",
  );
  expect(render(text).objects[0].spec).toMatchObject({
    replicas: 2,
    template: { spec: { containers: [{ image: "nginx:1.27", novel: true }] } },
  });
});

test("RFC 6902 may rely on upstream's empty structures, which appear nowhere else", () => {
  const add = (path) => ({ patches: [{ patch: [{ op: "add", path, value: "x" }] }] });
  expect(podOf(add("/spec/template/spec/containers/0/resources/limits")).containers[0].resources).toEqual({
    limits: "x",
  });
  const [{ spec }] = render([deployment("d")], add("/spec/strategy/type")).objects;
  expect([spec.strategy, spec.template.spec.containers[0].resources]).toEqual([{ type: "x" }, undefined]);
});

describe("deployment", () => {
  const container = (fields) => ({ deployment: { containers: [{ name: "manager", ...fields }] } });

  test.each([
    [["--v=2", "--a=1"], { "--v": "5" }, ["--v=5", "--a=1"]],
    [["--leader-elect"], { "--leader-elect": "false" }, ["--leader-elect", "--leader-elect=false"]],
    [["--v", "2"], { "--v": "5" }, ["--v", "2", "--v=5"]],
    [[], { "--z": "", "--a": "$&" }, ["--a=$&", "--z="]],
  ])("args %j with %j", (before, args, after) => expect(argsOf(container({ args }), before)).toEqual(after));

  test("an overridden variable moves to the end, and resources are replaced whole", () => {
    const env = (...pairs) => pairs.map(([name, value]) => ({ name, value }));
    const [result] = podOf(container({ env: env("A9"), resources: { limits: { cpu: 1 } }, command: ["/x"] }), {
      env: env("A1", "B2"),
      resources: { requests: {} },
    }).containers;
    expect([result.env, result.resources, result.command]).toEqual([env("B2", "A9"), { limits: { cpu: 1 } }, ["/x"]]);
  });

  test("zero replicas and empty lists are honoured", () => {
    const [{ spec }] = render([deployment("d", {}, { tolerations: [{ key: "a" }] })], {
      deployment: { replicas: 0, tolerations: [], serviceAccountName: "me" },
    }).objects;
    expect([spec.replicas, spec.template.spec.tolerations ?? [], spec.template.spec.serviceAccountName]).toEqual([
      0,
      [],
      "me",
    ]);
  });

  test("an unknown container is an error", () => {
    expect(() => podOf({ deployment: { containers: [{ name: "manger" }] } })).toThrow(/manger.*did you mean "manager"/);
  });

  test("of several Deployments, settings reach those named like a manager; the rest warn", () => {
    const spec = {
      deployment: { replicas: 2 },
      additionalDeployments: { helper: { deployment: { replicas: 3 } }, helpr: {} },
    };
    const { objects, warnings } = render([deployment("capi-controller-manager"), deployment("helper")], spec);
    expect([objects.map(({ spec }) => spec.replicas), warnings]).toEqual([
      [2, 3],
      [expect.stringContaining("helpr reaches no Deployment")],
    ]);
    expect(render([deployment("k3s-controller-manager"), deployment("b")], { manager: {} }).warnings).toEqual([
      expect.stringContaining("spec.manager reaches no Deployment"),
    ]);
  });
});

describe("manager", () => {
  test("every flag, in upstream's order", () => {
    const manager = {
      additionalArgs: { "--extra": "x" },
      verbosity: 3,
      syncPeriod: "10m",
      webhook: { port: 0, host: "h", certDir: "/c" },
      metrics: { bindAddress: ":1", diagnosticsAddress: ":2", insecureDiagnostics: true },
      leaderElection: {
        leaderElect: true,
        resourceNamespace: "n",
        resourceName: "r",
        resourceLock: "",
        leaseDuration: "1500ms",
        renewDeadline: "1m",
        retryPeriod: "400ms",
      },
      profilerAddress: ":3",
      health: { healthProbeBindAddress: ":4" },
      cacheNamespace: "c",
      maxConcurrentReconciles: 7,
      controller: { groupKindConcurrency: { AWSMachine: 5 } },
    };
    expect(argsOf({ manager }).join(" ")).toBe(
      "--awsmachine-concurrency=5 --max-concurrent-reconciles=7 --namespace=c --health-addr=:4 --metrics-bind-addr=:1 " +
        "--diagnostics-address=:2 --webhook-host=h --webhook-cert-dir=/c --profiler-address=:3 --leader-elect=true " +
        "--leader-election-id=n/r --leader-elect-lease-duration=2s --leader-elect-renew-deadline=60s " +
        "--insecure-diagnostics=true --webhook-port=0 --sync-period=600s --v=3 --extra=x",
    );
  });

  test("feature gates merge, and an untouched one keeps its value", () => {
    const merged = argsOf({ manager: { featureGates: { Pool: true, Add: false } } }, [
      "--feature-gates=Zed=true,Pool=false,Old=True",
    ]);
    expect(merged).toEqual(["--feature-gates=Add=false,Old=True,Pool=true,Zed=true"]);
  });

  test("additionalArgs may not repeat a flag", () => {
    expect(() => argsOf({ manager: { verbosity: 2, additionalArgs: { "--v": "3" } } })).toThrow(
      "additionalArgs cannot add --v",
    );
  });

  test("an endpoint name changes an HTTP probe, and what has no effect warns", () => {
    const manager = {
      health: { livenessEndpointName: "alive", readinessEndpointName: "set" },
      controller: { recoverPanic: true },
    };
    const { objects, warnings } = render([deployment("d", { livenessProbe: { httpGet: { path: "/x" } } })], {
      manager,
    });
    expect(objects[0].spec.template.spec.containers[0].livenessProbe.httpGet.path).toBe("/alive");
    expect(warnings).toEqual([
      expect.stringContaining("readinessEndpointName has no effect"),
      "spec.manager.controller.recoverPanic has no effect",
    ]);
  });
});

describe("image overrides", () => {
  const images = { all: { repository: "mirror.example/capi/" }, "infrastructure-demo/proxy": { tag: "v9" } };
  const imageOf = ({ objects }) => objects[0].spec.template.spec.containers[0].image;

  test.each([
    ["registry.example/team/sub/manager:v1", "mirror.example/capi/manager:v1"],
    ["registry.example/proxy:v1", "mirror.example/capi/proxy:v9"],
    ["registry.example/proxy@sha256:abc", "mirror.example/capi/proxy:v9@sha256:abc"],
    ["nginx:1.27", "nginx:1.27"],
  ])("%s becomes %s", (image, expected) =>
    expect(imageOf(render([deployment("d", { image })], {}, { images }))).toBe(expected),
  );

  test("clusterctl.yaml's come last, with a warning; the Secret's come first", () => {
    const spec = { deployment: { containers: [{ name: "manager", imageUrl: "mine.example/manager:v2" }] } };
    const last = render([deployment("d")], spec, { images });
    expect([imageOf(last), last.warnings]).toEqual([
      "mirror.example/capi/manager:v2",
      [
        expect.stringContaining('"infrastructure-demo/proxy" in the images of clusterctl.yaml matches no image'),
        expect.stringContaining("rewrites the image that spec.deployment sets"),
      ],
    ]);
    expect(imageOf(render([deployment("d")], spec, { variables: { images: JSON.stringify(images) } }))).toBe(
      "mine.example/manager:v2",
    );
  });
});
