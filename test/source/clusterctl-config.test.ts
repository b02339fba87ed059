import { join } from "node:path";
import { EXECUTABLE } from "../../scripts/testbed/operator.js";
import { metadataYaml, sampleProvider } from "../../scripts/testbed/sample.js";
import { readClusterctlConfig, unusedKeys } from "../../src/source/clusterctl-config.js";
import { cli, exec, folderWith } from "../support/cli.js";
import { secret } from "../support/cluster.js";

const release = (version) => ({
  [`a b/${version}/metadata.yaml`]: metadataYaml(),
  [`a b/${version}/c.yaml`]: `{apiVersion: v1, kind: ConfigMap, metadata: {name: of-${version}}}`,
});
const home = join(folderWith({ ...release("v1.0.0"), ...release("v1.0.1"), ...release("v1.0.2-rc.1") }), "a b");
const listing = (url) => JSON.stringify([{ name: "demo", type: "InfrastructureProvider", url }]);
const filesWith = (config, spec = {}, others = []) => ({
  "c.yaml": config,
  "p.yaml": [{ ...sampleProvider("demo"), spec }, ...others],
});
const render = (...given) =>
  cli("render -f p.yaml --clusterctl-config c.yaml", { files: filesWith(...given), env: { REPOSITORY: home } });

test.each([
  ["a path", `${home}/v1.0.0/c.yaml`, undefined, "v1.0.0"],
  ["a file URL", `file://${encodeURI(home)}/v1.0.0/c.yaml`, "v1.0.1", "v1.0.1"],
  ["latest, under a variable", "${REPOSITORY}/latest/c.yaml", undefined, "v1.0.1"],
])("a provider's url may be %s", async (_, url, version, expected) =>
  expect(await render(`providers: ${listing(url)}`, { version })).toMatchObject({
    code: 0,
    stdout: expect.stringContaining(`name: of-${expected}\n`),
  }),
);

test.each([
  [`${home}/v1.1.0/c.yaml`, "has no v1.1.0; it has v1.0.0"],
  [`${home}/c.yaml`, "must end in /<version or latest>/"],
  ["file://relative/v1.0.0/c.yaml", "and then an absolute path"],
  ["relative/v1.0.0/c.yaml", "may name an absolute path"],
])("a bad local url is explained (%#)", async (url, message) =>
  expect((await render(`providers: ${listing(url)}`)).stderr).toContain(message),
);

test("neither a Provider nor its config Secret can name a local file", async () => {
  const path = `${home}/v1.0.0/c.yaml`;
  const results = await Promise.all([
    render("", { fetchConfig: { url: `file://${path}` } }),
    render("", { configSecret: { name: "s" } }, [secret("s", { providers: listing(path) }, "demo")]),
  ]);
  for (const result of results)
    expect(result).toMatchObject({ stdout: "", stderr: expect.stringContaining("https://") });
});

test("the file may be a pipe", async () => {
  const cwd = folderWith(filesWith(`providers: ${listing(`${home}/v1.0.0/c.yaml`)}`));
  const script = '"$@" render -f p.yaml --clusterctl-config <(cat c.yaml)';
  expect((await exec("bash", ["-c", script, "-", process.execPath, EXECUTABLE], { cwd })).stdout).toContain(
    "of-v1.0.0",
  );
});

describe("a key that has no effect", () => {
  const warnings = (text, options) =>
    unusedKeys(readClusterctlConfig(join(folderWith({ "c.yaml": text }), "c.yaml"), String), options);

  test.each([
    ["overridesFolder: /a", "overridesFolder is not used; turn each edited file into patches"],
    ["github-token: hunter2", "github-token is not used; set GITHUB_TOKEN"],
    ["GITLAB_ACCESS_TOKEN: hunter2", "GITLAB_ACCESS_TOKEN is not used"],
    ["CLUSTERCTL_LOG_LEVEL: 5", "CLUSTERCTL_LOG_LEVEL is not used"],
    ["image: {all: {tag: hunter2}}", 'image is not used; did you mean "images"?'],
  ])("is named without its value, by init too: %s", (text, message) => {
    expect(warnings(text, { readsVariables: true })).toEqual([expect.stringContaining(message)]);
    expect(warnings(text).join()).not.toContain("hunter2");
  });

  test("is none of the sections, nor a variable under init", () =>
    expect(warnings("{Providers: [], images: {}, cert-manager: {}, A: b}", { readsVariables: true })).toEqual([]));

  test("is a warning of the commands", async () =>
    expect(await render(`{A: hunter2, EXP_B: true, providers: ${listing(`${home}/v1.0.0/c.yaml`)}}`)).toMatchObject({
      code: 0,
      stderr: expect.stringMatching(
        /^warning: clusterctl.yaml: only init reads variables .* not used: A, EXP_B; .*\n$/,
      ),
    }));
});
