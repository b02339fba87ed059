import { readFileSync } from "node:fs";
import { join } from "node:path";
import { folderWith } from "../support/cli.js";
import { deployment, releaseConfigMap, sampleProvider } from "../support/cluster.js";
import { onFiles, run } from "./in-process.js";

const release = (name, version, contract) =>
  releaseConfigMap(
    name,
    [deployment(name, { image: `example.com/${name}:${version}`, args: ["${A:=b}"] })],
    version,
    contract,
  );
const RELEASES = [
  ...["v1.0.0", "v1.0.1", "v1.0.2-rc.1"].map((version) => release("cluster-api", version, "v1beta1")),
  ...["v1.3.0", "v1.5.0"].map((version) => release("cluster-api", version)),
  ...[release("a", "v1.0.0", "v1beta1"), release("a", "v1.1.0")],
];
const files = (core, a = "^1") => [
  ...RELEASES,
  sampleProvider("cluster-api", { version: core }),
  sampleProvider("a", { version: a }),
];
const tagsIn = ({ stdout }) => [...new Set(stdout.match(/(?<=example\.com\/)[\w-]+:v[\w.-]+/g))].sort();

test.each([
  ["~1.0.0", ["a:v1.0.0", "cluster-api:v1.0.1"]],
  ["v1.0.0", ["a:v1.0.0", "cluster-api:v1.0.0"]],
  [">=1.0 <1.4", ["a:v1.1.0", "cluster-api:v1.3.0"]],
  ["1.x", ["a:v1.1.0", "cluster-api:v1.5.0"]],
])("with the core at %s, the commands take the newest releases that fit", async (core, tags) => {
  for (const command of ["render", "images"])
    expect(tagsIn(await onFiles(`${command} -f p.yaml`, ...files(core)))).toEqual(tags);
  for (const command of ["lint --strict", "variables", "explain Deployment/a"])
    expect(await onFiles(`${command} -f p.yaml`, ...files(core))).toMatchObject({ code: 0 });
});

test.each([
  [{ version: "v1.0" }, "is not a version such as v1.12.0 or a range"],
  [{ version: ">=one" }, "is not a version such as v1.12.0 or a range"],
  [{ version: "~1.0", fetchConfig: { digest: `sha256:${"0".repeat(64)}` } }, "digest holds for one release"],
  [{ version: "^2" }, "the source has none in it"],
  [{ version: "~1.1" }, "does not work with contract v1beta1"],
])("%j is refused", async (spec, message) => {
  const core = sampleProvider("cluster-api");
  const { code, stdout } = await onFiles("lint -f p.yaml", ...RELEASES, core, sampleProvider("a", spec));
  expect([code, stdout]).toEqual([1, expect.stringContaining(message)]);
});

test("preload copies the release that a range stands for", async () => {
  const folder = Object.fromEntries(
    ["v1.0.0", "v1.0.1", "v1.1.0"].flatMap((version) =>
      Object.entries(release("a", version).data).map(([name, text]) => [
        `r/infrastructure-a/${version}/${name}.yaml`,
        text,
      ]),
    ),
  );
  const provider = sampleProvider("a", { version: "~1.0" });
  const result = await run("preload -f p.yaml --releases r", { files: { ...folder, "p.yaml": [provider] } });
  expect(tagsIn(result)).toEqual(["a:v1.0.1"]);
});

test("a diff of files shows the next step of a wider range, and a narrower one as a revert", async () => {
  const diff = (before, after) =>
    run("diff -f new.yaml --against old.yaml", { files: { "old.yaml": files(before), "new.yaml": files(after) } });
  expect(tagsIn(await diff("~1.0.0", "^1"))).toEqual([
    "a:v1.0.0",
    "a:v1.1.0",
    "cluster-api:v1.0.1",
    "cluster-api:v1.3.0",
  ]);
  const { stdout, stderr } = await diff("~1.5", "~1.3");
  expect(stdout + stderr).toContain("v1.5.0 to v1.3.0 is a downgrade");
});

test("plan says where to widen a range, and --write leaves it", async () => {
  const cwd = folderWith({ "p.yaml": files("~1.0.0") });
  const before = readFileSync(join(cwd, "p.yaml"), "utf8");
  expect((await run("plan -f p.yaml", { cwd })).stdout).toMatch(/v1\.0\.1 to v1\.3\.0\n.*widen the range ~1\.0\.0/);
  const { code, stdout, stderr } = await run("plan -f p.yaml --write --pin", { cwd });
  expect([code, stdout + stderr]).toEqual([0, expect.stringContaining("leaves its range ~1.0.0")]);
  expect(readFileSync(join(cwd, "p.yaml"), "utf8")).toBe(before);
});
