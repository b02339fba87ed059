import { appliedPolicies, policiesFor, unmatchedPatches, withPolicies } from "../../src/api/provider-policy.js";
import { Renderer } from "../../src/engine/load/renderer.js";
import { parseManifests, printManifests, renderProvider } from "../../src/index.js";
import { objectsReader } from "../../src/source/config-reader.js";
import {
  configMap,
  deployment,
  metadataYaml,
  releaseConfigMap,
  sampleObjects,
  sampleProvider,
  secret,
} from "../support/cluster.js";
import { onFiles, run } from "./in-process.js";

const policy = (name, spec) => ({
  apiVersion: "operator.cluster.x-k8s.io/v1alpha2",
  kind: "ProviderPolicy",
  metadata: { name },
  spec,
});
const labelled = (object, labels) => ({ ...object, metadata: { ...object.metadata, labels } });
const sample = (name, spec, objects = sampleObjects(name)) => [
  releaseConfigMap(name, objects),
  sampleProvider(name, spec),
];
const replicas = (count, more) => ({ target: { kind: "Deployment" }, patch: { spec: { replicas: count } }, ...more });
const rendered = (spec, policies, objects = sampleObjects("a"), options = {}) =>
  renderProvider(sampleProvider("a", spec), { components: printManifests(objects) }, { policies, ...options });
const find = ({ objects }, wanted) => objects.find(({ kind }) => kind === wanted);

describe("a selector", () => {
  const provider = labelled(sampleProvider("a"), { tier: "production" });
  test.each([
    [undefined, true],
    [{ kinds: ["CoreProvider"] }, false],
    [{ kinds: [] }, false],
    [{ kinds: ["InfrastructureProvider"], matchLabels: { tier: "production" } }, true],
    [{ kinds: ["InfrastructureProvider"], matchLabels: { tier: "test" } }, false],
    [{ matchExpressions: [{ key: "tier", operator: "NotIn", values: ["production"] }] }, false],
    [{ matchExpressions: [{ key: "team", operator: "DoesNotExist" }] }, true],
  ])("%j selects: %s", (selector, selects) => {
    expect(policiesFor(provider, [policy("p", { selector })]).length === 1).toBe(selects);
  });

  test.each([[{ kind: ["CoreProvider"] }], [{ matchExpressions: [{ key: "a", operator: "Is" }] }]])(
    "%j is refused with the policy's name, and does not select everything",
    (selector) => {
      expect(() => policiesFor(provider, [policy("p", { selector })])).toThrow(/^spec.selector of ProviderPolicy p: /);
    },
  );
});

describe("a render", () => {
  test("takes policies in the order of their names, and the Provider's own settings last, with no warning", () => {
    const policies = [policy("b", { patches: [replicas(3)] }), policy("a", { patches: [replicas(2)] })];
    const specs = [{}, { deployment: { replicas: 4 } }, { manifestPatches: ["kind: Deployment\nspec: {replicas: 5}"] }];
    const results = specs.map((spec) => rendered(spec, policies));
    expect(results.map((one) => find(one, "Deployment").spec.replicas)).toEqual([3, 4, 5]);
    expect(results.flatMap(({ report, warnings }) => [...warnings, ...report.flatMap((one) => one.warnings)])).toEqual(
      [],
    );
  });

  test("merges single values and adds lists up", () => {
    const policies = [
      policy("b", { rollout: { timeout: "2m" }, variables: { A: "b" }, drift: { ignore: [{ paths: ["b"] }] } }),
      policy("a", { rollout: { timeout: "1m", staged: true }, variables: { A: "a", B: "a" }, drift: { mode: "Off" } }),
    ];
    const own = { rollout: { staged: false }, variables: { B: "own" }, drift: { ignore: [{ paths: ["own"] }] } };
    expect(withPolicies(sampleProvider("a", own), policies).spec).toMatchObject({
      rollout: { timeout: "2m", staged: false },
      variables: { A: "b", B: "own" },
      drift: { mode: "Off", ignore: [{ paths: ["own"] }, { paths: ["b"] }] },
    });
  });

  test("of two equal mirrors takes the later, and otherwise the longer", () => {
    const mirror = (to, from = "example.com") => ({ imageMirrors: [{ from, to }] });
    const imageOf = (...args) => find(rendered(...args), "Deployment").spec.template.spec.containers[0].image;
    const policies = [policy("b", mirror("b.test")), policy("a", mirror("a.test"))];
    expect(imageOf({}, policies)).toBe("b.test/manager:v1");
    expect(imageOf(mirror("own.test"), policies)).toBe("own.test/manager:v1");
    expect(imageOf(mirror("own.test"), [policy("a", mirror("a.test/m", "example.com/manager"))])).toBe("a.test/m:v1");
  });

  test("leaves the spec as it is where a policy adds nothing, also after a trip through the status", () => {
    const provider = sampleProvider("a");
    const status = { policies: [{ name: "p", spec: '{"patches":[],"variables":{},"drift":{},"manifests":""}' }] };
    expect(withPolicies(provider, [])).toBe(provider);
    expect(withPolicies(provider, appliedPolicies({ ...provider, status }))).toStrictEqual(provider);
  });

  test("gives the PROVIDER_ variables to a policy's manifests and to nothing else", () => {
    const data = { all: "${PROVIDER_NAME} ${PROVIDER_LABEL} ${PROVIDER_NAMESPACE} ${OTHER:=none}" };
    const policies = [policy("p", { manifests: printManifests([configMap("extra", data)]) })];
    const release = [configMap("released", { name: "${PROVIDER_NAME}", label: "${PROVIDER_LABEL:=unset}" })];
    const { objects } = rendered({}, policies, release, { variables: { PROVIDER_NAME: "theirs", OTHER: "other" } });
    expect(objects.map(({ metadata, data }) => [metadata.namespace, data])).toEqual([
      ["a", { name: "theirs", label: "unset" }],
      ["a", { all: "a infrastructure-a a other" }],
    ]);
    expect(() => rendered({}, policies, release)).toThrow("no value for variable PROVIDER_NAME;");
  });

  test.each([
    [
      { patches: [{ name: "x", target: { kind: "Job" }, patch: {}, required: true }] },
      /^patch "x" of ProviderPolicy p: is req/,
    ],
    [{ patches: [{ patch: [{ op: "remove", path: "/no" }] }] }, /^patches\[0\] of ProviderPolicy p: /],
    [{ manifests: "a: [" }, /^spec.manifests of ProviderPolicy p: /],
    [{ manifests: "a: ${UNSET}" }, /UNSET \(in spec.manifests of ProviderPolicy p\)/],
  ])("names the policy when %j fails", (spec, message) => {
    expect(() => rendered({}, [policy("p", spec)])).toThrow(message);
  });

  test("counts the patches of all policies against one limit", () => {
    const patches = Array(400).fill(replicas(2));
    expect(() => rendered({ patches }, [policy("a", { patches }), policy("b", { patches })])).toThrow(
      "1200 patch entries",
    );
  });

  test("follows a changed policy within one generation, and parses nothing again for a patch", async () => {
    const release = { version: "v1.0.0", metadata: metadataYaml(), components: printManifests(sampleObjects("a")) };
    const sources = { openReader: () => objectsReader([]), loadRelease: async () => release };
    const renderer = new Renderer({ clusterctlConfig: "/dev/null" });
    const load = (spec) => renderer.load(withPolicies(sampleProvider("a"), [policy("p", spec)]), sources);
    const [first, same, edited] = [
      await load({ patches: [replicas(2)] }),
      await load({ patches: [replicas(2)] }),
      await load({ patches: [replicas(3)] }),
    ];
    expect([same === first, edited.components === first.components]).toEqual([true, true]);
    expect(find(edited, "Deployment").spec.replicas).toBe(3);
    expect(find(await load({ manifests: printManifests([configMap("extra", {})]) }), "ConfigMap")).toBeDefined();
  });

  test("reports a patch that matches nothing with its counts, from which the policy gets its warning", () => {
    const subject = policy("p", {
      patches: [replicas(2), replicas(2, { name: "x" }), replicas(2, { optional: true })],
    });
    expect(rendered({}, [subject], [configMap("a", {})]).report[1]).toMatchObject({
      name: "x of ProviderPolicy p",
      matched: [],
      warnings: [],
    });
    const reportOf = (...counts) => [{ name: "own" }, ...counts.map((matchedCount) => ({ policy: "p", matchedCount }))];
    expect(unmatchedPatches(subject, [reportOf(0, 0, 0), reportOf(1, 0, 0)])).toEqual([
      { index: 1, message: 'patch "x": matches no object of any Provider that the policy selects' },
    ]);
  });
});

describe("lint", () => {
  const HEAD = "apiVersion: operator.cluster.x-k8s.io/v1alpha2\nkind: ProviderPolicy\nmetadata: {name: p}\nspec:\n";
  const providers = [...sample("a"), ...sample("b", {}, [configMap("b", { level: "${B_LEVEL:=1}" })])];
  async function lint(spec, others = providers) {
    const files = { "policy.yaml": HEAD + spec, "p.yaml": others };
    return (await run("lint -f policy.yaml p.yaml", { files })).stdout.split("\n").filter(Boolean);
  }

  test.each([
    ["  patches:\n  - target: {kind: Deployment}\n    patch: {spec: {replicas: 2}}", []],
    [
      "  patches:\n  - patch: {spec: {replicas: 2}}\n    target: {kind: Deploymnt}",
      [/^policy.yaml:7: warning: patches\[0\] of ProviderPolicy p: in every.*did you mean "Deployment"/],
    ],
    ["  patches:\n  - target: {kind: Job}\n    optional: true\n    patch: {spec: {suspend: true}}", []],
    ["  patches:\n  - target: {kind: Deployment}\n    patch: {spec: {replicas: 1}}", [/:6: warning: .*\[no-change\]/]],
    [
      "  patches:\n  - target: {kind: Deployment}\n    patch:\n      spec: {replica: 2}",
      [/^policy.yaml:8: error: .*replicas.*\(for InfrastructureProvider a\/a\)/],
    ],
    [
      "  manifests: |\n    apiVersion: v1\n    kind: ConfigMap\n    metadata: [",
      [/^policy.yaml:5: error: spec.manifests of ProviderPolicy p.*\(for \S+ a\/a,? (and )?\S+ b\/b\)/],
    ],
    ["  variables: {B_LEVEL: '2'}", []],
    ["  variables: {B_LEVLE: '2'}", [/^policy.yaml:5: warning: .*did you mean "B_LEVEL"/]],
    ["  selector:\n    kinds: [CoreProvider]", [/^policy.yaml:5: note: .*selects none/]],
    ["  selector:\n    matchLabel: {a: b}", [/^policy.yaml:[56]: error: .*did you mean "matchLabels"/]],
    ["  rollout: {}\n  version: v1.0.0", [/^policy.yaml:6: error: spec.version/]],
    ["  imageMirrors:\n  - {from: 'https://a', to: b}", [/^policy.yaml:6: error: spec.imageMirrors\[0\].from/]],
  ])("of %j", async (spec, expected) => {
    expect(await lint(spec)).toEqual(expected.map((pattern) => expect.stringMatching(pattern)));
  });

  test("checks a policy by itself where the files hold no Provider", async () => {
    expect(await lint("  patches: [{target: {kind: Job}, patch: {a: b}}]", [])).toEqual([]);
    expect(await lint("  patches: [{taget: {}, patch: {a: b}}]", [])).toEqual([
      expect.stringMatching(/:5: error: .*target/),
    ]);
  });
});

describe("the other commands", () => {
  const company = policy("company", {
    patches: [replicas(2, { name: "two" })],
    imageMirrors: [{ from: "example.com", to: "mirror.test" }],
    variables: { LEVEL: "4", TOKEN: "default" },
    manifests: printManifests([configMap("${PROVIDER_NAME}", { extra: "${EXTRA:=1}" })]),
  });
  const release = [deployment("a", { args: ["--v=${LEVEL}", "--token=${TOKEN}"] })];
  const files = [
    ...sample("a", { configSecret: { name: "s" } }, release),
    secret("s", { TOKEN: "hidden-value" }, "a"),
    company,
  ];

  test("render applies a policy, and has no warning for a variable that the Secret overrules", async () => {
    const { stdout, stderr } = await onFiles("render -f p.yaml", ...files);
    expect([parseManifests(stdout).map(({ kind }) => kind), stderr]).toEqual([["Deployment", "ConfigMap"], ""]);
  });

  test("explain names the policy", async () => {
    const { stdout } = await onFiles("explain Deployment/a -f p.yaml", ...files);
    for (const text of ['patch "two"', "spec.imageMirrors", "variable LEVEL"])
      expect(stdout).toContain(`${text} of ProviderPolicy company`);
    expect(stdout).toMatch(/variable TOKEN$/m);
  });

  test("images and variables count it", async () => {
    expect((await onFiles("images -f p.yaml -o name", ...files)).stdout).toBe("mirror.test/manager:v1\n");
    const rows = JSON.parse((await onFiles("variables -f p.yaml -o json", ...files)).stdout);
    expect(rows.map(({ name, source }) => [name, source])).toEqual([
      ["EXTRA", undefined],
      ["LEVEL", "spec.variables of ProviderPolicy company"],
      ["TOKEN", "Secret s"],
    ]);
  });

  test.each([
    ["new", [], [policy("p", { patches: [replicas(2)] })], 2],
    ["removed", [policy("p", { patches: [replicas(2)] })], [], 2],
    [
      "narrowed",
      [policy("p", { patches: [replicas(2)] })],
      [policy("p", { patches: [replicas(2)], selector: { kinds: ["CoreProvider"] } })],
      1,
    ],
    ["renamed", [policy("p", { patches: [replicas(2)] })], [policy("q", { patches: [replicas(2)] })], 0],
  ])("diff --against shows a %s policy for each Provider that changes", async (_, before, after, count) => {
    const providers = [...sample("cluster-api"), ...sample("a")];
    const sides = { "old.yaml": [...providers, ...before], "new.yaml": [...providers, ...after] };
    const { code, stdout } = await run("diff -f new.yaml --against old.yaml", { files: sides });
    expect([code, stdout.match(/\+ *\S*replicas/g)?.length ?? 0]).toEqual([Math.min(count, 1), count]);
  });

  test("diff says why a mistyped policy changes nothing", async () => {
    const mistyped = policy("p", { patches: [replicas(2, { target: { kind: "Deploymnt" } })] });
    const sides = { "old.yaml": sample("a"), "new.yaml": [...sample("a"), mistyped] };
    const { stderr } = await run("diff -f new.yaml --against old.yaml", { files: sides });
    expect(stderr).toMatch(/^warning: patches\[0\] of ProviderPolicy p: .*did you mean "Deployment"/);
  });

  test.each([
    [[company], 2],
    [[company, sampleProvider("a")], 2],
    [[company, sampleProvider("a", { patches: [replicas(3)] })], 3],
  ])("patch takes a policy, with or without a Provider", async (objects, count) => {
    const { stdout } = await run("patch m.yaml --patches p.yaml", { files: { "p.yaml": objects, "m.yaml": release } });
    expect(parseManifests(stdout)[0].spec.replicas).toBe(count);
  });
});
