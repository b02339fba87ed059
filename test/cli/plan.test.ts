import { readFileSync } from "node:fs";
import { join } from "node:path";
import { newerVersions } from "../../src/engine/load/newer-versions.js";
import { setAt } from "../../src/manifest/path.js";
import { printYamlDocuments } from "../../src/manifest/yaml/write.js";
import { DEFAULT_CLUSTERCTL_PATH } from "../../src/source/clusterctl-config.js";
import { objectsReader } from "../../src/source/config-reader.js";
import { folderWith } from "../support/cli.js";
import {
  configMap,
  crd,
  deployment,
  metadataYaml,
  releaseConfigMap,
  sampleProvider,
  secret,
} from "../support/cluster.js";
import { EDITS } from "../support/immutable-changes.js";
import { describeWith, shared } from "../support/needs.js";
import { artifact, digestOf, loopbackCertificate, serve } from "../support/servers.js";
import { onFiles, run } from "./in-process.js";

const API = "operator.cluster.x-k8s.io/v1alpha2";
const provider = (kind, name, spec) => ({
  apiVersion: API,
  kind: `${kind}Provider`,
  metadata: { name, namespace: kind.toLowerCase() },
  spec,
});
const stepsIn = ({ stdout }) => JSON.parse(stdout).steps.map(({ versions }) => versions);
const componentsOf = (version) => printYamlDocuments([configMap("a", { version })]);
const releases = (name, ...versions) =>
  versions.map((version) => releaseConfigMap(name, componentsOf(version), version));

describeWith("shared")("with the real releases", () => {
  const trio = [provider("Core", "cluster-api"), provider("Bootstrap", "kubeadm"), provider("ControlPlane", "kubeadm")];
  const all = (version) => ({ "cluster-api": version, "bootstrap-kubeadm": version, "control-plane-kubeadm": version });

  test("v1.10.10 reaches v1.14.0 in two steps, and needs only a newer Kubernetes", async () => {
    const result = await onFiles(
      `plan -f p.yaml -o json --kubernetes-version 1.32 --releases ${shared("releases")}`,
      ...trio.map((one) => ({ ...one, spec: { version: "v1.10.10" } })),
    );
    expect(stepsIn(result)).toEqual([all("v1.13.5"), all("v1.14.0")]);
    expect(result.stderr).toBe(
      "warning: before step 2: cluster-api: v1.14.0 is tested on Kubernetes 1.33 to 1.36, and the management cluster runs 1.32; upgrade Kubernetes first\n",
    );
  });
});

describe("--to", () => {
  const files = [
    ...releases("cluster-api", "v1.0.0", "v1.1.0", "v1.2.0-rc.1", "v1.5.0"),
    ...releases("docker", "v1.0.0", "v1.1.0", "v1.2.0"),
    ...releases("a", "v1.0.0", "v1.5.0"),
    ...["cluster-api", "docker", "a"].map((name) => sampleProvider(name)),
  ];

  test("stops the core and what is released with it, and lets the others go on", async () => {
    expect(stepsIn(await onFiles("plan -f p.yaml -o json --to v1.1.0", ...files))).toEqual([
      { "cluster-api": "v1.1.0", "infrastructure-docker": "v1.1.0", "infrastructure-a": "v1.5.0" },
    ]);
  });

  test("is the only way to a pre-release", async () => {
    const coreOf = async (flags) =>
      stepsIn(await onFiles(`plan -f p.yaml -o json${flags}`, ...files))[0]["cluster-api"];
    expect([await coreOf(""), await coreOf(" --to v1.2.0-rc.1")]).toEqual(["v1.1.0", "v1.2.0-rc.1"]);
  });

  test("fails where no steps lead there, says why, and writes nothing", async () => {
    const cwd = folderWith({ "p.yaml": files });
    const { code, stdout, stderr } = await run("plan -f p.yaml --to v1.5.0 --write", { cwd });
    expect([code, stderr]).toEqual([1, "error: no legal steps lead to v1.5.0, so no file was changed\n"]);
    expect(stdout).toMatch(/^cluster-api stays at v1.1.0: .*upgrade to v1.4 first, which its source does not hold$/m);
    expect(readFileSync(join(cwd, "p.yaml"), "utf8")).toBe(printYamlDocuments(files));
  });

  test.each([
    ["--to v1.3.0", "no such version to move to; it has v1.5.0, v1.1.0"],
    ["--to v0.9.0", "a plan never goes down"],
    ["--to latest", "expected a version"],
    ["--pin", "--pin needs --write"],
    ["--kubernetes-version new", "expected a version such as 1.34"],
  ])("%s is refused", async (flags, message) => {
    expect(await onFiles(`plan -f p.yaml ${flags}`, ...files)).toEqual({
      code: 1,
      stdout: "",
      stderr: expect.stringContaining(message),
    });
  });
});

test("each step says what to do first, without the Secret", async () => {
  const [{ before, after }] = EDITS;
  const monitor = { apiVersion: "monitoring.coreos.com/v1", kind: "ServiceMonitor", metadata: { name: "a" } };
  const { code, stdout } = await onFiles(
    "plan -f p.yaml",
    releaseConfigMap("a", [before, deployment("old")]),
    releaseConfigMap(
      "a",
      [after, monitor, deployment("new", { image: "example.com/manager:v2", args: ["--key=${KEY}"] })],
      "v1.1.0",
    ),
    sampleProvider("a", {
      configSecret: { name: "vars" },
      imageMirrors: [{ from: "example.com", to: "mirror.example" }],
      patches: [{ target: { kind: "Deployment", name: "old" }, patch: "spec: {replicas: 2}" }],
    }),
  );
  expect([code, stdout.trimEnd().split("\n")]).toEqual([
    0,
    [
      "Step 1 of 1",
      "  infrastructure-a   v1.0.0 to v1.1.0",
      ...[
        "stops matching Deployment/old",
        "add {kind: Deployment, name: x} to spec.recreate",
        "RBAC lacks get, list, watch, create, patch on servicemonitors.monitoring.coreos.com",
        "see that Secret vars has the variable KEY",
        "copy the image example.com/manager:v2 to mirror.example/manager:v2",
      ].map((task) => expect.stringContaining(task)),
    ],
  ]);
});

test("a release that drops the stored API version is reached through one that moves the objects", async () => {
  const serving = (version, ...names) => {
    const [first] = crd("example.com").spec.versions;
    const versions = names.map((name, at) => ({ ...first, name, storage: at === 0 }));
    return releaseConfigMap("a", [setAt(crd("example.com"), ["spec", "versions"], versions)], version);
  };
  const ends = [serving("v1.0.0", "v1"), serving("v1.2.0", "v2"), serving("v1.3.0", "v2"), sampleProvider("a")];
  expect(stepsIn(await onFiles("plan -f p.yaml -o json", serving("v1.1.0", "v2", "v1"), ...ends))).toEqual([
    { "infrastructure-a": "v1.1.0" },
    { "infrastructure-a": "v1.3.0" },
  ]);
  expect((await onFiles("plan -f p.yaml", ...ends)).stdout).toContain(
    "infrastructure-a stays at v1.0.0: v1.2.0 drops the API version in which widgets.example.com are stored",
  );
});

test("an image that a patch holds back is pointed out", async () => {
  const { stdout } = await onFiles(
    "plan -f p.yaml -o markdown",
    ...["v1.0.0", "v1.1.0"].map((one) =>
      releaseConfigMap("a", [deployment("a", { image: `example.com/a:${one}` })], one),
    ),
    sampleProvider("a", { deployment: { containers: [{ name: "manager", imageUrl: "example.com/mine:1" }] } }),
  );
  expect(stdout).toContain("- [ ] First: `the Provider pins the image example.com/mine:1, while the release moves to");
});

test.each([
  [{ version: "v1.1.0" }, "There is nothing to upgrade.\n", /^$/],
  [{ suspend: true }, "No step was found.\n", /it is suspended/],
  [{ version: "" }, "No step was found.\n", /nothing says which version it runs/],
])("a Provider with %j does not move", async (spec, stdout, warning) => {
  expect(await onFiles("plan -f p.yaml", ...releases("a", "v1.0.0", "v1.1.0"), sampleProvider("a", spec))).toEqual({
    code: 0,
    stdout,
    stderr: expect.stringMatching(warning),
  });
});

test("a kubeadm provider stays while the version of the other is unknown", async () => {
  const { spec } = sampleProvider("a");
  const homeless = releases("a", "v1.0.0", "v1.1.0").map((one) => setAt(one, ["metadata", "namespace"], undefined));
  const stepsWith = async (version) =>
    stepsIn(
      await onFiles(
        "plan -f p.yaml -o json",
        ...homeless,
        provider("Bootstrap", "kubeadm", spec),
        provider("ControlPlane", "kubeadm", { ...spec, version }),
      ),
    );
  expect(await stepsWith("")).toEqual([]);
  expect(await stepsWith("v1.0.0")).toEqual([{ "bootstrap-kubeadm": "v1.1.0", "control-plane-kubeadm": "v1.1.0" }]);
});

describe("remote sources", () => {
  const VERSIONS = ["v1.0.0", "v1.0.1", "v1.1.0", "v1.3.2", "v1.4.0", "v1.5.0-rc.0"];
  const filesUnder = (folderOf) =>
    Object.fromEntries(
      VERSIONS.flatMap((version) => [
        [`${folderOf(version)}/metadata.yaml`, metadataYaml()],
        ...["core", "bootstrap"].map((type) => [
          `${folderOf(version)}/${type}.yaml`,
          printYamlDocuments([configMap(type, { version })]),
        ]),
      ]),
    );
  const from = (kind, name, url) =>
    provider(kind, name, { version: "v1.0.0", fetchConfig: { url, caSecret: { name: "ca" } } });
  const plan = async (flags, ...objects) =>
    onFiles(
      `plan -f p.yaml -o json${flags}`,
      secret("ca", { "ca.crt": (await loopbackCertificate()).cert }),
      ...objects,
    );

  test("Providers of one GitHub repository share one listing, and one metadata.yaml gives every contract", async () => {
    const { url, requests } = await serve({
      "/api/v3/repos/o/r/releases": VERSIONS.map((tag_name) => ({ tag_name })),
      ...filesUnder((version) => `/o/r/releases/download/${version}`),
    });
    const result = await plan(
      "",
      from("Core", "cluster-api", `${url}/o/r/releases/latest/core.yaml`),
      from("Bootstrap", "kubeadm", `${url}/o/r/releases/latest/bootstrap.yaml`),
    );
    expect(stepsIn(result)).toEqual(
      ["v1.3.2", "v1.4.0"].map((one) => ({ "cluster-api": one, "bootstrap-kubeadm": one })),
    );
    expect(requests.filter(({ url }) => url.includes("/releases?"))).toHaveLength(1);
    expect(requests.filter(({ url }) => /v1\.0\.1|v1\.1\.0/.test(url))).toEqual([]);
  });

  test("a mirror is said to have no listing, and is still asked for the version of --to", async () => {
    const { url } = await serve(filesUnder((version) => `/${version}`));
    const core = from("Core", "cluster-api", `${url}/v1.0.0/core.yaml`);
    const result = await plan("", core);
    expect([stepsIn(result), result.stderr]).toEqual([[], expect.stringMatching(/cannot list .*has no listing/)]);
    expect(stepsIn(await plan(" --to v1.1.0", core))).toEqual([{ "cluster-api": "v1.1.0" }]);
  });

  test("a folder that clusterctl.yaml names is listed", async () => {
    const folder = folderWith(filesUnder((version) => version));
    const files = {
      "p.yaml": [provider("Core", "cluster-api", { version: "v1.3.2" })],
      "c.yaml": `providers: [{name: cluster-api, type: CoreProvider, url: "${folder}/latest/core.yaml"}]`,
    };
    expect(stepsIn(await run("plan -f p.yaml -o json --clusterctl-config c.yaml", { files }))).toEqual([
      { "cluster-api": "v1.4.0" },
    ]);
  });

  test("a source that refuses is named, and the others are planned", async () => {
    const { url } = await serve({});
    const result = await plan(
      "",
      from("Addon", "b", `${url}/o/r/releases/latest/b.yaml`),
      ...releases("a", "v1.0.0", "v1.1.0"),
      sampleProvider("a"),
    );
    expect([stepsIn(result), result.stderr]).toEqual([
      [{ "infrastructure-a": "v1.1.0" }],
      expect.stringMatching(/addon-b: cannot list .*404/),
    ]);
  });

  test("an OCI repository is listed by its tags, unless the Provider names one artifact", async () => {
    const artifacts = ["v1.0.0", "v1.1.0"].map(
      (one) => artifact("a", { "metadata.yaml": metadataYaml(), "components.yaml": componentsOf(one) }, [one]).routes,
    );
    const { url } = await serve(Object.assign({ "/v2/a/tags/list": { tags: ["v1.0.0", "v1.1.0"] } }, ...artifacts), {
      tls: false,
    });
    const at = (oci) =>
      plan(
        "",
        provider("Addon", "a", { version: "v1.0.0", fetchConfig: { oci, digest: digestOf(componentsOf("v1.0.0")) } }),
      );
    expect(await at(`${url}/a`)).toMatchObject({ stdout: expect.stringContaining('"addon-a": "v1.1.0"'), stderr: "" });
    expect((await at(`${url}/a:v1.0.0`)).stderr).toContain("names one artifact");
  });
});

test("status offers only the versions that are one legal step, and that fit the others", async () => {
  const running = (name, contract) => ({ ...sampleProvider(name), status: { installedVersion: "v1.0.0", contract } });
  const [core, other] = [running("cluster-api", "v1beta1"), running("a", "v1beta1")];
  const reader = objectsReader([
    ...releases("cluster-api", "v1.3.0", "v1.3.1-rc.0", "v1.4.0"),
    releaseConfigMap("a", "", "v1.4.0", "v1beta1"),
    releaseConfigMap("a", "", "v1.5.0"),
  ]);
  const newer = (one) =>
    newerVersions(one, "v1.0.0", reader, { clusterctlConfig: DEFAULT_CLUSTERCTL_PATH }, [core, other]);
  expect([await newer(core), await newer(other)]).toEqual([["v1.3.0"], ["v1.4.0"]]);
  await expect(
    newer(provider("Addon", "a", { fetchConfig: { url: "https://127.0.0.1/v1.0.0/a.yaml" } })),
  ).rejects.toThrow("has no listing");
});

describe("--write", () => {
  const repository = folderWith(
    Object.fromEntries(
      ["v1.0.0", "v1.3.0", "v1.4.0"].flatMap((version) => [
        [`cluster-api/${version}/metadata.yaml`, metadataYaml()],
        [`cluster-api/${version}/core-components.yaml`, componentsOf(version)],
      ]),
    ),
  );
  const [OLD, NEW] = ["v1.0.0", "v1.3.0"].map((version) => digestOf(componentsOf(version)));
  const HEAD = `apiVersion: ${API}\nkind: CoreProvider\nmetadata: {name: cluster-api, namespace: a}\n`;
  async function write(flags, files, input) {
    const cwd = folderWith(files);
    const result = await run(`plan --releases ${repository} --write ${flags}`, { cwd, input });
    return {
      ...result,
      files: Object.fromEntries(Object.keys(files).map((name) => [name, readFileSync(join(cwd, name), "utf8")])),
    };
  }

  // What --pin adds stands between « and ».
  const FORMS = {
    "block style": `# v1.0.0 is old\n${HEAD}spec:\n    # why\n    version:   v1.0.0  # pinned«\n    fetchConfig:\n        digest: ${NEW}»\n    variables: {A: v1.0.0}\n`,
    "no last line end": `${HEAD}spec:\n  version: 'v1.0.0'«\n  fetchConfig:\n    digest: ${NEW}»`,
    "a source": `${HEAD}spec:\n  fetchConfig: # ours«\n    digest: ${NEW}»\n    # note\n    oci: example.com/a\n  version: &v "v1.0.0"\n`,
    "flow style": `${HEAD}spec: {version: v1.0.0«, fetchConfig: {digest: "${NEW}"}»}\n`,
    "a source in flow style": `${HEAD}spec:\n  version: v1.0.0\n  fetchConfig: {«digest: "${NEW}",» oci: example.com/a }\n`,
    "other documents": `---\nkind: ConfigMap\napiVersion: v1\nmetadata: {name: ü😀}\nspec: {version: v1.0.0}\n---\n---\n${HEAD}spec: {version:  "v1.0.0"«, fetchConfig: {digest: "${NEW}"}»}\n...\n`,
    "a List": `apiVersion: v1\nkind: List\nitems:\n- ${HEAD.replaceAll("\n", "\n  ")}spec:\n    version: v1.0.0«\n    fetchConfig:\n      digest: ${NEW}»\n`,
    JSON: `{\n\t"apiVersion": "${API}", "kind": "CoreProvider", "metadata": {"name": "cluster-api"},\n\t"spec": {\n\t\t"version": "v1.0.0"«,\n\t\t"fetchConfig": {"digest": "${NEW}"}»\n\t}\n}\n`,
  };
  const cases = Object.entries(FORMS).flatMap(([name, text]) => [
    [name, text],
    [`${name}, as Windows saves it`, `\ufeff${text.replaceAll("\n", "\r\n")}`],
  ]);

  test.each(cases)("changes no other byte of %s", async (_, text) => {
    const unpinned = (form) => form.replace(/«.*»/s, "");
    const moved = text.replace(/v1\.0\.0(?=(?:["']| {2}# pinned)?«|"\r?\n$|\r?\n {2}fetchConfig)/, "v1.3.0");
    const files = { "p.yaml": unpinned(text) };
    expect((await write("-f p.yaml", files)).files["p.yaml"]).toBe(unpinned(moved));
    expect((await write("-f p.yaml --pin", files)).files["p.yaml"]).toBe(moved.replace(/[«»]/g, ""));
  });

  const pinned = (version, digest) => ({
    "p.yaml": `${HEAD}spec: {version: ${version}, fetchConfig: {digest: "${digest}"}}\n`,
  });

  test("a digest follows its version without --pin, and is never rewritten for the same version", async () => {
    expect((await write("-f p.yaml", pinned("v1.0.0", OLD))).files).toEqual(pinned("v1.3.0", NEW));
    expect(await write("-f p.yaml --pin", pinned("v1.4.0", OLD))).toMatchObject({
      files: pinned("v1.4.0", OLD),
      stderr: expect.stringContaining("but spec.fetchConfig.digest is"),
    });
  });

  test("--pin also pins a Provider that does not move", async () => {
    const { files } = await write("-f p.yaml --pin", { "p.yaml": `${HEAD}spec: {version: v1.4.0}\n` });
    expect(files).toEqual(pinned("v1.4.0", digestOf(componentsOf("v1.4.0"))));
  });

  const PLAIN = `${HEAD}spec: {version: v1.0.0}\n`;
  const overlay = (patch) => ({
    "p.yaml": PLAIN,
    "kustomization.yaml": `resources: [p.yaml]\npatches: [${patch}]\n`,
    "v.yaml": PLAIN,
  });

  test.each([
    [
      "a patch file",
      "-f .",
      overlay("{path: v.yaml}"),
      "kustomize build . | provider-operator plan -f - --write --into v.yaml",
    ],
    [
      "an inline patch",
      "-f .",
      overlay("{target: {kind: CoreProvider}, patch: '[{op: add, path: /spec/version, value: v1.0.0}]'}"),
      "kustomization.yaml sets spec.version",
    ],
    [
      "Helm",
      "-f p.yaml",
      { "p.yaml": `---\n# Source: fleet/templates/providers.yaml\n${PLAIN}` },
      "set version: v1.3.0 in the Helm values (in the provider-operator chart, under core.cluster-api)",
    ],
    ["standard input", "-f -", {}, "set version: v1.3.0 in the kustomize overlay or Helm values"],
    [
      "another file than that of --into",
      "-f - --into p.yaml",
      { "p.yaml": PLAIN.replace("v1.0.0", "v0.9.0") },
      "p.yaml does not name v1.0.0",
    ],
    [
      "an anchor",
      "-f p.yaml",
      { "p.yaml": `${HEAD}spec: {version: &v v1.0.0, variables: {A: *v}}\n` },
      "set it to v1.3.0 by hand",
    ],
  ])("says where to put a version that comes from %s", async (_, flags, files, advice) => {
    expect(await write(flags, files, PLAIN)).toMatchObject({ code: 1, files, stderr: expect.stringContaining(advice) });
  });

  test("--into writes to the overlay of what was built", async () => {
    const { files } = await write("-f - --into v.yaml", { "v.yaml": PLAIN }, PLAIN);
    expect(files["v.yaml"]).toBe(PLAIN.replace("v1.0.0", "v1.3.0"));
  });
});
