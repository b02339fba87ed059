import { readFileSync } from "node:fs";
import { ROOT } from "../../scripts/testbed/programs.js";
import { describeWith, shared, testInput } from "../support/needs.js";
import { run } from "./in-process.js";

const inFolder = (folder, args, input) => run(args, { cwd: testInput("patches", folder), input });

async function lintFinds(folder, file, finding) {
  const { stdout, stderr } = await inFolder(folder, `lint -f ${file}`);
  expect(stdout + stderr).toMatch(finding);
}

// That the four spellings of upstream restart no pod needs a cluster, and is in test/cluster/equivalent-pods.test.ts.
describe("patches of made-up releases", () => {
  test.each([
    ["add-replaces-annotations", "input.yaml", /:31: warning: patches\[0\]: .*inject-ca-from.*\[map-replaced\]/],
    ["env-before-its-source", "input.yaml", /warning: .*TRACE_TAGS before POD_NAMESPACE.*\[env-order\]/],
    ["env-value-and-valuefrom", "input.yaml", /:33: error: patches\[0\]: .*valueFrom: cannot be set beside value/],
    ["gate-spelling", "repro.yaml", /note: .*add "Zed: false" to keep upstream's result/],
    ["image-on-two-deployments", "input.yaml", /warning: .*capg-ipam-controller-manager.*\[shared-image\]/],
    ["manifestpatch-without-apiversion", "repro.yaml", /note: .*upstream skips an entry without apiVersion/],
    ["regex-target-wakes-up", "repro.yaml", /note: .*upstream takes a target as plain text/],
    ["rename-by-map-patch", "repro.yaml", /note: .*differs from upstream.*\/metadata\/name/],
    ["second-document-in-patch", "repro.yaml", /note: .*upstream reads only the first document/],
    ["test-null-on-absent", "repro.yaml", /^1 Provider checked: 0 errors, 0 warnings/],
    ["unknown-field-in-release", "repro.yaml", /warning: the release: .*runAsUser: unknown field.*\n.*0 errors/],
  ])("lint of %s", lintFinds);

  test.each([
    ["negative-index", "render -f input.yaml", /^(?!.*--drop).*--keep/s],
    ["password-cut-by-yaml", "render -f input.yaml", /password: "made-up #2"/],
    ["yaml-flow-indent", "render -f patch.yaml --releases rel", /^kind: /m],
    ["yaml-flow-indent", "render -f provider.yaml --releases rel", /^kind: /m],
    ["yaml-flow-indent", "render -f variable.yaml --releases rel", /^kind: /m],
  ])("%s: %s", async (folder, args, output) => {
    expect(await inFolder(folder, args)).toMatchObject({ code: 0, stdout: expect.stringMatching(output) });
  });

  test("patch-differs-from-render", async () => {
    const repository = `${ROOT}/examples/repository`;
    for (const args of [
      `render -f provider.yaml --releases ${repository}`,
      `patch --patches provider.yaml ${repository}/cluster-api/v1.0.0/core-components.yaml`,
    ])
      expect(await inFolder("patch-differs-from-render", args)).toMatchObject({ code: 0, stderr: "" });
  });
});

describeWith("shared")("patches of real releases", () => {
  const RELEASES = `--releases ${shared("releases")}`;

  test.each([
    ["gate-typo", `p.yaml ${RELEASES}`, /warning: .*"ClusterTopolgy".*did you mean "ClusterTopology"/],
    ["toleration-recipe", `p.yaml ${RELEASES}`, /use paths: \[\{operation: modify, type: slice, path: '.*tolerations'/],
  ])("lint of %s", lintFinds);

  test("overlay-strict passes once its entries say what is meant", async () => {
    const text = readFileSync(testInput("patches", "overlay-strict", "p.yaml"), "utf8");
    const meant = text.replace("[{target", "[{allow: [overridden], target").replace(".*},", ".*}, optional: true,");
    const lint = async (input) => (await inFolder("overlay-strict", `lint --strict -f - ${RELEASES}`, input)).code;
    expect([await lint(text), await lint(meant)]).toEqual([1, 0]);
  });
});
