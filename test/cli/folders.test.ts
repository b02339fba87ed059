import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { printManifests } from "../../src/index.js";
import { folderWith } from "../support/cli.js";
import { sampleProvider } from "../support/cluster.js";
import { release } from "../support/files.js";
import { run } from "./in-process.js";

const GOOD = { "apps/capi/provider.yaml": [sampleProvider("demo")], "releases/demo.yml": [release()] };
const CLEAN = { code: 0, stdout: "", stderr: "1 Provider checked: 0 errors, 0 warnings\n" };
const lint = (files, args = "-R -f .") => run(`lint --strict ${args}`, { files: { ...GOOD, ...files } });

test("only -R goes into folders", async () => {
  expect(await lint({})).toEqual(CLEAN);
  expect((await lint({}, "-f .")).stderr).toContain("the files hold no Provider");
});

test.each([
  ["kustomization.yaml", "resources: [apps/capi/provider.yaml]"],
  ["values.yaml", "replicas: 2\nkind: Deployment"],
  ["renovate.json", '{"extends": ["config:recommended"]}'],
  ["tsconfig.json", '{\n  // A comment: with a colon\n  "a": [1,,]\n}'],
  ["ops.yaml", "- {op: add, path: /a, value: 1}"],
  ["empty.yaml", "# nothing\n"],
  ["scalar.yaml", "v1.2.3"],
  [".github/workflows/ci.yaml", "kind: ["],
  ["node_modules/a/b.yaml", "kind: ["],
  ["folder.yaml/README", ""],
])("%s is skipped", async (name, text) => expect(await lint({ [name]: text })).toEqual(CLEAN));

test("a file without objects is skipped when a shell pattern names it, too", async () => {
  const args = `-f kustomization.yaml ${Object.keys(GOOD).join(" ")}`;
  expect(await lint({ "kustomization.yaml": "resources: []" }, args)).toEqual(CLEAN);
});

test.each([
  ["an object without a kind", "apiVersion: operator.cluster.x-k8s.io/v1alpha2\nmetadata: {name: a}", "has no kind"],
  ["a stray marker", `${printManifests([sampleProvider("demo")])}---\npatches: []`, "has no kind"],
  ["broken YAML", "kind: CoreProvider\nspec: [", "invalid YAML"],
])("%s is still an error", async (_, text, message) => {
  expect(await lint({ "a/b.yaml": text })).toMatchObject({ code: 1, stdout: expect.stringContaining(message) });
  const rendered = await run("render -R -f .", { files: { ...GOOD, "a/b.yaml": text } });
  expect(rendered.stderr).toMatch(new RegExp(`^error: a/b.yaml: line \\d+: .*${message}`));
});

test("a chart's templates are skipped, with advice", async () => {
  const files = { "c/Chart.yaml": "apiVersion: v2\nname: c", "c/templates/p.yaml": "kind: {{ .Values.kind }}: [" };
  expect(await lint(files)).toMatchObject({ code: 0, stderr: expect.stringContaining("pipe `helm template c` into") });
});

test("an overlay's patch is not taken for a second Provider, and the advice says what was not checked", async () => {
  const files = {
    "prod/kustomization.yaml": "resources: [../apps/capi]\npatches: [{path: version.yaml}]",
    "prod/version.yaml": [{ ...sampleProvider("demo"), spec: { version: "v9.0.0" } }],
  };
  const advice =
    "note: prod/kustomization.yaml is skipped, with its patches; to check the result, pipe `kustomize build prod` into -f -\n";
  expect(await lint(files)).toEqual({ ...CLEAN, stderr: advice + CLEAN.stderr });
});

test("a link that leads in a circle is not followed", async () => {
  const cwd = folderWith(GOOD);
  symlinkSync(cwd, join(cwd, "apps", "loop"));
  expect(await run("lint --strict -R -f .", { cwd })).toEqual(CLEAN);
});

test("takes what helm template prints for a chart in a registry", async () => {
  const documents = [release(), sampleProvider("demo")].map((one) => `---\n# Source: a.yaml\n${printManifests([one])}`);
  const input = `Pulled: registry.example/chart:1.0.0\nDigest: sha256:00\n---\n# Source: empty.yaml\n${documents.join("")}`;
  expect(await run("lint --strict -f -", { input })).toEqual(CLEAN);
});

test("standard input is read only once", async () => {
  const input = printManifests([release(), sampleProvider("demo")]);
  expect((await run("diff -f - --against -", { input })).stderr).toBe("error: standard input can be read only once\n");
});
