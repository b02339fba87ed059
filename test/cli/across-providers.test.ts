import { configMap, releaseConfigMap, sampleObjects, sampleProvider } from "../support/cluster.js";
import { onFiles, run } from "./in-process.js";

const inNamespace = (object, namespace) => ({ ...object, metadata: { ...object.metadata, namespace } });
const sample = (name, objects = sampleObjects(name), contract) => [
  releaseConfigMap(name, objects, "v1.0.0", contract),
  sampleProvider(name),
];
const certificate = (name) => ({
  apiVersion: "cert-manager.io/v1",
  kind: "Certificate",
  metadata: { name },
  spec: { secretName: "webhook-cert", issuerRef: { name: "a" }, dnsNames: [name] },
});
const findings = async (flags, ...objects) =>
  JSON.parse((await onFiles(`lint -f p.yaml -o json${flags}`, ...objects)).stdout).map(
    ({ provider, severity, code }) => `${provider.split("/")[1]} ${severity} ${code}`,
  );

const CLASHES = [
  [
    "the same provider twice",
    [...sample("a"), ...sample("a").map((one) => inNamespace(one, "b"))],
    "a error duplicate-provider",
  ],
  [
    "a contract that the core does not take",
    [...sample("a"), ...sample("cluster-api", undefined, "v1beta1")],
    "a error contract-mismatch",
  ],
  ["the same object", [...sample("a"), ...sample("b", sampleObjects("a"))], "b error shared-object"],
];

test.each(CLASHES)("lint finds %s", async (_, objects, finding) => {
  expect(await findings("", ...objects)).toEqual([finding]);
});

test("lint finds Certificates that write one Secret, but only in one namespace", async () => {
  const both = [...sample("a", [certificate("a")]), ...sample("b", [certificate("b")])];
  expect(await findings("", ...both)).toEqual([]);
  expect(await findings("", ...both.map((one) => inNamespace(one, "capi")))).toEqual(["b warning shared-secret"]);
});

test("a core of the newer contract takes a provider of the older", async () => {
  expect(await findings("", ...sample("cluster-api"), ...sample("a", undefined, "v1beta1"))).toEqual([]);
});

describe("--to-version", () => {
  const versions = (name, ...list) =>
    list.map((version) => releaseConfigMap(name, [configMap("a", { version })], version));
  const fleet = (version = "v1.0.0") => [
    ...versions("cluster-api", "v1.0.0", "v1.1.0", "v1.2.0"),
    ...versions("a", "v1.0.0", "v1.3.0"),
    sampleProvider("cluster-api", { version }),
    sampleProvider("a"),
  ];
  const changedTo = async (flags) =>
    (await onFiles(`diff -f p.yaml ${flags}`, ...fleet())).stdout.match(/(?<=\+ data.version: ).*/g);

  test.each([
    ["--to-version cluster-api=v1.1.0", ["v1.1.0"]],
    ["--to-version infrastructure-a=v1.3.0 --to-version cluster-api=v1.2.0", ["v1.2.0", "v1.3.0"]],
    ["--to-version a=v1.3.0 --to-version v1.1.0", ["v1.1.0", "v1.3.0"]],
  ])("%s", async (flags, expected) => {
    expect(await changedTo(flags)).toEqual(expected);
    expect(await findings(` ${flags}`, ...fleet())).toEqual([]);
  });

  test.each([
    ["infrastructure-b=v1.3.0", 'did you mean "infrastructure-a"?'],
    ["cluster-api=", "expected VERSION or LABEL=VERSION"],
  ])("refuses %s", async (value, message) => {
    const { code, stderr } = await onFiles(`lint -f p.yaml --to-version ${value}`, ...fleet());
    expect([code, stderr]).toEqual([1, expect.stringContaining(message)]);
  });

  test("a downgrade is only a note", async () => {
    expect(await findings(" --to-version cluster-api=v1.1.0", ...fleet("v1.2.0"))).toEqual([
      "cluster-api note downgrade",
    ]);
  });

  test("checks the contracts at the new versions too", async () => {
    const old = [...sample("cluster-api", undefined, "v1beta1"), ...sample("a", undefined, "v1beta1")];
    const next = ["a", "cluster-api"].map((name) => releaseConfigMap(name, sampleObjects(name), "v1.1.0"));
    expect(await findings(" --to-version a=v1.1.0", ...old, ...next)).toEqual(["a error contract-mismatch"]);
    expect(await findings(" --to-version v1.1.0", ...old, ...next)).toEqual([]);
  });
});

test("diff warns of a prune that the operator would withhold, since only the release changed", async () => {
  const files = { "old.yaml": sample("a"), "new.yaml": sample("a", sampleObjects("a").slice(1)) };
  const { code, stderr } = await run("diff -f new.yaml --against old.yaml", { files });
  expect([code, stderr]).toEqual([1, expect.stringMatching(/^warning: .*has lost ServiceAccount\/a.*allow-prune/)]);
});

test.each(CLASHES)("diff fails on %s", async (_, objects) => {
  const files = { "new.yaml": objects, "old.yaml": objects.slice(0, 2) };
  const { code, stderr } = await run("diff -f new.yaml --against old.yaml", { files });
  expect([code, stderr]).toEqual([2, expect.stringMatching(/^error: \w+Provider \S+: /)]);
});

describe("several Providers that change together", () => {
  const VERSIONS = ["v1.0.0", "v1.1.0", "v1.2.0"];
  const at = (name, version, kind = sampleProvider(name).kind, home = name) => [
    ...VERSIONS.map((one) => releaseConfigMap(home, [configMap(home, { one })], one)),
    { ...sampleProvider(home, { version }), kind, metadata: { name, namespace: home } },
  ];
  const kubeadm = (bootstrap, controlPlane) => [
    ...at("kubeadm", bootstrap, "BootstrapProvider", "b"),
    ...at("kubeadm", controlPlane, "ControlPlaneProvider", "c"),
  ];
  const diff = (before, after, flags = "") =>
    run(`diff -f new.yaml --against old.yaml${flags}`, { files: { "old.yaml": before, "new.yaml": after } });

  test("kubeadm providers that differ get a warning, and a change that parts them is refused", async () => {
    const [together, apart] = [kubeadm("v1.0.0", "v1.0.0"), kubeadm("v1.1.0", "v1.0.0")];
    expect(await findings("", ...apart)).toEqual(["kubeadm warning kubeadm-mismatch"]);
    expect(await findings(" --to-version bootstrap-kubeadm=v1.1.0", ...together)).toEqual([
      "kubeadm error kubeadm-mismatch",
    ]);
    expect(await diff(together, apart)).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/^error: BootstrapProvider b\/kubeadm: .*give both the same spec.version\n$/),
    });
    expect(await diff(apart, kubeadm("v1.2.0", "v1.0.0"))).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/^warning: /),
    });
    expect(await diff(apart, kubeadm("v1.1.0", "v1.1.0"))).toMatchObject({ code: 1, stderr: "" });
  });

  test("diff shows their order, which a downgrade reverses", async () => {
    const [old, next] = ["v1.0.0", "v1.1.0"].map((version) => [
      ...kubeadm(version, version),
      ...at("cluster-api", version),
    ]);
    const others = "bootstrap-kubeadm, control-plane-kubeadm side by side";
    expect((await diff(old, next)).stdout).toContain(
      `Order: cluster-api, then ${others}; they are committed together\nWay back: ${others}, then cluster-api\n`,
    );
    expect((await diff(next, old)).stdout).toContain(`Order: ${others}, then cluster-api;`);
    expect((await diff(old, next, " -o markdown")).stdout).toMatch(/^\*\*Order:\*\* `cluster-api`, then /);
    expect(JSON.parse((await diff(old, next, " -o json")).stdout).map(({ turn }) => turn)).toEqual([2, 2, 1]);
    const alone = [...kubeadm("v1.0.0", "v1.0.0"), ...at("cluster-api", "v1.1.0")];
    expect((await diff(old, alone)).stdout).not.toContain("Order");
  });
});
