import { join } from "node:path";
import { ROOT } from "../../scripts/testbed/programs.js";
import { deployment, labelPatch, managerPatch, sampleProvider } from "../support/cluster.js";
import { release } from "../support/files.js";
import { onFiles, run } from "./in-process.js";

describe("lint", () => {
  const HEAD =
    "apiVersion: operator.cluster.x-k8s.io/v1alpha2\nkind: CoreProvider\nmetadata: {name: cluster-api}\nspec:\n  version: v1.0.0\n";
  const lint = (text, ...flags) =>
    run(["lint", "-f", "p.yaml", "--releases", join(ROOT, "examples/repository"), ...flags], {
      files: { "p.yaml": text },
    });
  const found = async (text, ...flags) =>
    JSON.parse((await lint(text, "-o", "json", ...flags)).stdout).map(
      ({ line, severity, code }) => `${line} ${severity} ${code}`,
    );

  test("gives each problem its line, with CRLF too", async () => {
    const text = `${HEAD}  manger: {}\n  deployment:\n    replicas: two\n`;
    for (const form of [text, text.replaceAll("\n", "\r\n")])
      expect(await found(form)).toEqual(["6 error invalid-spec", "8 error invalid-spec"]);
    expect(await found(`${HEAD}  a: [\n`)).toEqual(["6 error invalid-yaml"]);
    expect(await found(HEAD.replace("CoreProvider", "CoreProvidr"))).toEqual(["2 error invalid-spec"]);
  });

  test("points into the ConfigMap of patchesFrom", async () => {
    const shared =
      "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: org}\ndata:\n  patches: |\n    - {target: {}, patch: 'metadata: {labels: {a: b}}'}\n    - target: {kind: Nope}\n      patch: 'a: b'\n";
    expect(await found(`${HEAD}  patchesFrom: [{configMap: {name: org}}]\n${shared}`)).toEqual(["14 warning no-match"]);
  });

  test("points into a patch's own text", async () => {
    const lines = (...body) =>
      `${HEAD}  patches:\n  - target: {kind: Deployment}\n    type: strategic\n    patch: |\n      ${body.join("\n      ")}\n`;
    const env = ["- {name: A, value: a}", "- {name: B, value: 2}", "- {name: C, value: 3}"].map(
      (line) => `    ${line}`,
    );
    const wrong = lines(
      "spec:",
      " template:",
      "  spec:",
      "   containers:",
      "   - name: manager",
      "     env:",
      ...env.map((line) => ` ${line}`),
    );
    expect(await found(wrong)).toEqual(["17 error invalid-field", "18 error invalid-field"]);
    expect(await found(lines("spec:", "  replicas: 2", " paused: true"))).toEqual(["12 error invalid-spec"]);
    expect(await found(lines("spec: {paused: true}", "spec: {replicas: 2}"))).toEqual(["11 warning repeated"]);
  });

  test("a malformed entry of patchesFrom is found in the ConfigMap of the Provider's namespace", async () => {
    const org = (namespace, entry) =>
      `---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: org, namespace: ${namespace}}\ndata:\n  patches: |\n    - ${entry}\n`;
    const text = `${HEAD}  patchesFrom: [{configMap: {name: org}}]\n${org("default", "{taget: {}, patch: 'a: b'}")}${org("other", "{}")}`;
    expect(await found(text)).toEqual(["13 error invalid-spec"]);
  });

  test("finds a Provider that is lost to a second one, with or without a marker between them", async () => {
    expect(await found(`${HEAD}---\n${HEAD}`)).toEqual(["9 warning repeated"]);
    expect(await found(HEAD + HEAD)).toEqual([6, 7, 8, 9].map((line) => `${line} warning repeated`));
  });

  test("fails on a warning only with --strict, and never on a note", async () => {
    const [warned, noted] = [
      "{target: {kind: Nope}, patch: 'a: b'}",
      "{patch: {metadata: {labels: {a: b, c: null}}}}",
    ].map((entry) => `${HEAD}  patches: [${entry}]\n`);
    const codes = [await lint(warned), await lint(warned, "--strict"), await lint(noted, "--strict")];
    expect(codes.map(({ code }) => code)).toEqual([0, 1, 0]);
    expect(await found(noted)).toEqual(["6 note untargeted", "6 note fragile-null"]);
  });

  test.each([
    ["patches: [{target: null, patch: 'metadata: {labels: {a: b}}'}]", "warning", "applies to every object"],
    [
      "patches: [{kind: Deployment, spec: {template: {spec: {containers: [{name: manger, image: m}]}}}}]",
      "warning",
      'adds container "manger" to Deployment/sample-controller-manager; did you mean "manager"?',
    ],
    [
      "patches: [{kind: Deployment, spec: {template: {spec: {overhead: {memory: 1GB, cpu: 0.5}}}}}]",
      "error",
      "overhead.memory: expected a quantity",
    ],
    ["patches: [{target: {kind: Service, name: ''}, patch: '$patch: delete'}]", "warning", "target.name is empty"],
    [
      "patches: [{target: {kind: Service, labelSelector: }, patch: '$patch: delete'}]",
      "warning",
      "selects every label",
    ],
    ["version: v1.1.0", "warning", '"version" is given twice'],
    ["deployment: {containers: [{name: manager, args: {v: '4'}}]}", "warning", 'write "--v"'],
    ["manager: {additionalArgs: {foo: bar}}", "warning", 'write "--foo"'],
    [
      "deployment: {containers: [{name: manager, imageUrl: 'example.com/manager:v0.9.0'}]}",
      "warning",
      'spec.deployment pins container "manager" of Deployment/sample-controller-manager to v0.9.0',
    ],
    [
      "deployment: {replicas: 3}\n  patches: [{kind: Deployment, spec: {replicas: 2}}]",
      "warning",
      "spec.deployment is overridden by patches[0] at spec.replicas",
    ],
    [
      "additionalManifests: {name: a}\n---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {manifest: b}}",
      "warning",
      'no text under the key "manifests"',
    ],
    ["recreate: [{kind: Deploymnt}]", "warning", 'spec.recreate[0] matches no object: none has kind "Deploymnt"'],
    ["drift: {ignore: [{target: {kind: Servce}}]}", "warning", "spec.drift.ignore[0] matches no object"],
    [
      "drift: {ignore: [{target: {kind: Deployment}, paths: [spec.replica, /spec/paused]}]}",
      "warning",
      'spec.replica: unknown field; did you mean "replicas"?',
    ],
  ])("finds the slip in %s", async (text, severity, message) => {
    const findings = JSON.parse((await lint(`${HEAD}  ${text}\n`, "-o", "json")).stdout);
    expect(findings.filter((finding) => finding.severity !== "note")).toMatchObject([
      { line: 6, severity, message: expect.stringContaining(message) },
    ]);
  });

  test("a message cannot break out of a GitHub annotation", async () => {
    const { stdout } = await lint(
      `${HEAD}  patches: [{target: {kind: "100%\\n::error::x"}, patch: 'a: b'}]\n`,
      "-o",
      "github",
    );
    expect(stdout).toMatch(/^::warning file=p\.yaml,line=6,title=no-match::[^\n]*100%25[^\n]*\n$/);
  });

  test("--to-version finds entries that stop matching, stop changing or fail", async () => {
    const next = release([deployment("demo", { workingDir: "/", args: [] })], "v1.1.0");
    const codes = async (...patches) =>
      JSON.parse(
        (
          await onFiles(
            "lint -f p.yaml --to-version v1.1.0 -o json",
            release(),
            next,
            sampleProvider("demo", { patches }),
          )
        ).stdout,
      ).map(({ code }) => code);
    expect(
      await codes(labelPatch("Service", { a: "b" }), managerPatch({ workingDir: "/" }), {
        ...labelPatch("ClusterRole", { a: "b" }),
        versions: "<1.1",
      }),
    ).toEqual(["stops-matching", "differs-from-upstream", "stops-changing"]);
    expect(
      await codes({
        target: { kind: "Deployment" },
        patch: [{ op: "remove", path: "/spec/template/spec/containers/0/args/0" }],
      }),
    ).toEqual(["index-moved", "patch-failed"]);
  });
});
