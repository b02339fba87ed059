import { deployment, sampleProvider } from "../../scripts/testbed/sample.js";
import { renderProvider } from "../../src/engine/render-provider.js";
import { printYamlDocuments } from "../../src/manifest/yaml/write.js";

function render(objects, { spec, annotations = {}, ...options } = {}) {
  const provider = sampleProvider("gadget", { version: "v1.1.0", ...spec });
  const components = typeof objects === "string" ? objects : printYamlDocuments(objects);
  return renderProvider({ ...provider, metadata: { ...provider.metadata, annotations } }, { components }, options);
}
const matching = (...patterns) => patterns.map((pattern) => expect.stringMatching(pattern));

describe("a null that client-side apply dropped", () => {
  const entry = (spec, more) => ({ target: { kind: "Deployment" }, patch: { spec }, ...more });
  const warnings = (written, stored) => {
    const text = typeof written === "string" ? written : JSON.stringify({ spec: { patches: [written] } });
    const annotations = { "kubectl.kubernetes.io/last-applied-configuration": text };
    return render([deployment("a")], { spec: { patches: [stored] }, annotations }).warnings;
  };

  test("is named", () => {
    expect(warnings(entry({ replicas: null, paused: true }), entry({ paused: true }))).toEqual(
      matching(/^patches\[0\]: client-side kubectl apply dropped the null at patch.spec.replicas,/),
    );
  });

  test.each([
    ["the null arrived", entry({ replicas: null }), entry({ replicas: null })],
    ["the entry was edited since", entry({ replicas: null, paused: true }), entry({ paused: false })],
    ["the null means nothing", entry({ paused: true }, { name: null }), entry({ paused: true })],
    ["the annotation is no JSON", "{", entry({ paused: true })],
  ])("is no warning when %s", (_, written, stored) => expect(warnings(written, stored)).toEqual([]));
});

describe("the keys of a config Secret", () => {
  const login =
    'apiVersion: v1\nkind: Secret\nmetadata: {name: a}\ndata:\n  region: ${SKY_REGION_B64:=""}\n  key: ${SKY_KEY_B64:=""}\n';
  const settings = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata:\n  level: ${CAPI_LOG_LEVEL:=low}\n";
  const warnings = (release, ...keys) =>
    render(release, { variables: Object.fromEntries(keys.map((key) => [key, "bWFkZS11cA=="])) }).warnings;

  test.each([
    [
      login,
      ["SKY_REGION", "SKY_KEY"],
      /fills nothing.*did you mean SKY_REGION_B64 for SKY_REGION, SKY_KEY_B64 for SKY_KEY\?/,
    ],
    [login, ["PASSWORD"], /none of its keys \(PASSWORD\); credentials stay empty without SKY_REGION_B64, SKY_KEY_B64$/],
    [login, ["SKY_REGION_B64", "sky-key", "OTHER"], /does not read \(sky-key\).*SKY_KEY_B64 for sky-key/],
    [settings, ["CAPI_LOGLEVL"], /did you mean CAPI_LOG_LEVEL for CAPI_LOGLEVL/],
  ])("that miss give a warning: %#", (release, keys, pattern) => {
    expect(warnings(release, ...keys)).toEqual(matching(pattern));
  });

  test.each([
    [settings, ["CAPA_LOG_LEVEL", "AWS_B64ENCODED_CREDENTIALS"]],
    [login, ["github-token", "OCI_PASSWORD"]],
    [login, ["SKY_KEY_B64", "AWS_REGION"]],
  ])("may be meant for another provider or for the download: %#", (release, keys) => {
    expect(warnings(release, ...keys)).toEqual([]);
  });
});

describe("clusterctl's images", () => {
  const IMAGE = "example.com/team/controller:v1.1.0";
  const warnings = (images, image = IMAGE) => render([deployment("m", { image })], { images }).warnings;
  const mirror = { repository: "mirror.example/capi" };

  test.each([
    [
      { "infrastructure-gadget": { tag: "v1.0.0" } },
      IMAGE,
      /pins container "manager" .* to v1.0.0, but the provider is v1.1.0/,
    ],
    [{ all: { tag: "v1.0.0" } }, IMAGE, /pins container "manager"/],
    [{ all: { tag: "v1.1.0-fixed" } }, `${IMAGE}@sha256:abc`, /has no effect on container "manager" .* has a digest/],
    [{ "infrastructure-gadget": { tag: "v1.1.0" } }, "controller:v1", /"infrastructure-gadget" .* has no effect/],
    [{ gadget: mirror }, IMAGE, /"gadget" .* did you mean "infrastructure-gadget"/],
    [{ "infra-gadget/controller": mirror }, IMAGE, /did you mean "infrastructure-gadget\/controller"/],
    [{ "infrastructure-gagdet": mirror }, IMAGE, /did you mean "infrastructure-gadget"/],
    [{ "infrastructure-gadget/m": mirror }, IMAGE, /matches no image; the images are named controller/],
    [{ "infrastructure-gadget/team/controller": mirror }, IMAGE, /did you mean "infrastructure-gadget\/controller"/],
    [{ "all/controller": mirror }, IMAGE, /did you mean "infrastructure-gadget\/controller"/],
    [{ "example.com/team/controller": mirror }, IMAGE, /did you mean "infrastructure-gadget\/controller"/],
  ])("%j on %s gives a warning", (images, image, pattern) =>
    expect(warnings(images, image)).toEqual(matching(pattern)),
  );

  test("keys that work, and those of other providers, give none", () => {
    const others = ["cluster-api", "cert-manager", "bootstrap-gadget", "infrastructure-aws/controller"];
    const images = Object.fromEntries(others.map((key) => [key, { tag: "v0.1.0" }]));
    expect(warnings({ ...images, all: mirror, "infrastructure-gadget/controller": { tag: "dev" } })).toEqual([]);
  });

  test("the images of the config Secret are judged too, unless a patch has the last word", () => {
    const variables = { images: "infrastructure-gadget:\n  tag: v1.0.0\n" };
    const said = (spec) => render([deployment("m", { image: IMAGE })], { variables, spec }).warnings;
    expect(said({})).toEqual(matching(/^a tag in the images of configSecret pins container "manager"/));
    expect(said({ deployment: { containers: [{ name: "manager", imageUrl: IMAGE }] } })).toEqual([]);
  });
});

describe("references to the release's namespace", () => {
  const INJECT = "runtime.cluster.x-k8s.io/inject-ca-from-secret";
  const namespace = (name) => ({ apiVersion: "v1", kind: "Namespace", metadata: { name } });
  const extension = (namespace) => ({
    apiVersion: "runtime.cluster.x-k8s.io/v1beta2",
    kind: "ExtensionConfig",
    metadata: { name: "a", annotations: { [INJECT]: `${namespace}/tls` } },
    spec: { clientConfig: { service: { name: "a", namespace } } },
  });

  test("move in an ExtensionConfig, unless they point elsewhere", () => {
    const moved = (from) => render([namespace("hooks-system"), extension(from)]);
    expect(moved("hooks-system")).toMatchObject({ objects: [extension("gadget")], warnings: [] });
    expect(moved("other")).toMatchObject({ objects: [extension("other")], warnings: [] });
  });

  test.each([
    ["hooks-system", { args: ["--defaults=hooks-system"] }, "args[0]"],
    ["hooks", { args: ["--namespace=hooks"] }, "args[0]"],
    ["hooks", { args: ["--namespace", "hooks"] }, "args[1]"],
    ["hooks", { args: ["--charts=oci://helm.hooks.svc/charts"] }, "args[0]"],
    ["hooks", { env: [{ name: "POD_NAMESPACE", value: "hooks" }] }, "env[0].value"],
  ])("%s in %j is named in a warning", (name, container, field) => {
    expect(render([namespace(name), deployment("a", container)]).warnings).toEqual([
      expect.stringContaining(
        `namespace ${name} at spec.template.spec.containers[0].${field}, but the provider is in gadget`,
      ),
    ]);
  });

  test("give no warning as a mere word, where nothing moves, or once they are patched", () => {
    const words = { image: "example.com/hooks/hooks:v1", args: ["--name=hooks", "--group=api.hooks.io"] };
    expect(render([namespace("hooks"), deployment("hooks", words)]).warnings).toEqual([]);
    const flagged = (name) => [namespace(name), deployment("a", { args: [`--namespace=${name}`] })];
    expect(render(flagged("gadget")).warnings).toEqual([]);
    expect(render(flagged("hooks"), { spec: { manager: { cacheNamespace: "gadget" } } }).warnings).toEqual([]);
  });
});
