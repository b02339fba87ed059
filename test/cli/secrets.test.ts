import { parseManifests } from "../../src/index.js";
import { configMap, deployment, manager, sampleProvider, secret } from "../support/cluster.js";
import { release } from "../support/files.js";
import { onFiles, run } from "./in-process.js";

const ciphertext = (data) => `ENC[AES256_GCM,data:${data},iv:AA==,tag:AA==,type:str]`;
const base64 = (text) => Buffer.from(text).toString("base64");
const custom = (apiVersion, kind, name, spec) => ({ apiVersion, kind, metadata: { name }, spec });
const sealed = (encryptedData) => custom("bitnami.com/v1alpha1", "SealedSecret", "vars", { encryptedData });
const external = (spec, name = "vars") => custom("external-secrets.io/v1", "ExternalSecret", name, spec);
const fetched = (...keys) => keys.map((secretKey) => ({ secretKey, remoteRef: { key: secretKey } }));

const RELEASE = release([deployment("demo", { args: ["--token=${TOKEN}", "--v=${LEVEL:=2}"] })]);
const provider = (spec) => sampleProvider("demo", { configSecret: { name: "vars" }, ...spec });
const argsOf = ({ stdout }) => manager(parseManifests(stdout)[0]).args;
const findings = async (flags, ...objects) =>
  JSON.parse((await onFiles(`lint -f p.yaml -o json${flags}`, RELEASE, ...objects)).stdout)
    .filter(({ code }) => code !== "differs-from-upstream")
    .map(({ severity, code }) => `${severity} ${code}`);

describe("a Secret whose values cannot be read", () => {
  const both = { TOKEN: ciphertext("AA=="), LEVEL: ciphertext("AQ==") };
  const forms = {
    "SOPS, in stringData": { ...secret("vars", both), sops: {} },
    "SOPS, in data": { ...secret("vars"), stringData: {}, data: both, sops: {} },
    "SOPS, through a secretGenerator": {
      ...secret("vars", {}),
      data: { TOKEN: base64(both.TOKEN), LEVEL: base64(both.LEVEL) },
    },
    SealedSecret: sealed({ TOKEN: "AgB1", LEVEL: "AgB2" }),
    ExternalSecret: external({ data: fetched("TOKEN", "LEVEL") }),
    "ExternalSecret with a target": external({ target: { name: "vars" }, data: fetched("TOKEN", "LEVEL") }, "other"),
    "ExternalSecret with a template": external({
      data: fetched("raw"),
      target: { template: { data: { TOKEN: "{{ .raw }}", LEVEL: "{{ .raw }}" } } },
    }),
    "ExternalSecret with data and dataFrom": external({
      data: fetched("LEVEL"),
      dataFrom: [{ extract: { key: "a" } }],
    }),
  };

  test.each(Object.entries(forms))("%s: its keys count as set, and render as placeholders", async (_, form) => {
    const rendered = await onFiles("render -f p.yaml", RELEASE, form, provider());
    expect(argsOf(rendered)).toEqual(["--token=placeholder-token", "--v=placeholder-level"]);
    expect(rendered.stderr).toMatch(/^note: .*placeholders stand for LEVEL, TOKEN/);
    expect(await findings(" --strict", form, provider())).toEqual(["note unverified"]);
  });

  test.each([
    ["SOPS", secret("vars", { LEVEL: both.LEVEL })],
    ["SealedSecret", sealed({ LEVEL: "AgB2" })],
    ["a template that replaces it", external({ data: fetched("TOKEN"), target: { template: { data: { A: "a" } } } })],
  ])("a required key that is missing is still an error: %s", async (_, form) => {
    const { code, stdout } = await onFiles("lint -f p.yaml --no-secrets", RELEASE, form, provider());
    expect([code, stdout]).toEqual([1, expect.stringContaining("no value for variable TOKEN")]);
  });

  test("a value that SOPS left in the clear is used, and so is a decrypted copy", async () => {
    const partly = secret("vars", { TOKEN: both.TOKEN, LEVEL: "5" });
    expect(argsOf(await onFiles("render -f p.yaml", RELEASE, partly, provider()))[1]).toBe("--v=5");
    const copies = [secret("vars", { TOKEN: "plain" }), secret("vars", both)];
    expect(argsOf(await onFiles("render -f p.yaml", RELEASE, ...copies, provider()))[0]).toBe("--token=plain");
  });

  test("one in another namespace does not count", async () => {
    const elsewhere = secret("vars", both, "elsewhere");
    expect((await onFiles("render -f p.yaml", RELEASE, elsewhere, provider())).stderr).toContain("demo/vars not found");
  });

  test("an encrypted ConfigMap is refused, since no placeholder can stand for manifests", async () => {
    const extra = { ...configMap("extra", { manifests: both.TOKEN }), sops: {} };
    const objects = [RELEASE, extra, provider({ additionalManifests: { name: "extra" } })];
    expect((await onFiles("render -f p.yaml --no-secrets", ...objects)).stderr).toContain("is encrypted with SOPS");
  });
});

describe("--no-secrets", () => {
  test("is suggested, at the line of the field", async () => {
    const text = `apiVersion: operator.cluster.x-k8s.io/v1alpha2\nkind: AddonProvider\nmetadata: {name: a}\nspec:\n  version: v1.0.0\n  configSecret: {name: vars}\n`;
    expect((await run("lint -f p.yaml", { files: { "p.yaml": text } })).stdout).toBe(
      "p.yaml:6: error: spec.configSecret: Secret default/vars not found; give the file that holds it with -f, or go on without it with --no-secrets [cannot-render]\n",
    );
  });

  test("still checks the patches", async () => {
    const patches = [{ target: { kind: "Deployment" }, patch: { spec: { replica: 2 } } }];
    expect(await findings(" --no-secrets", provider({ patches }))).toEqual(
      expect.arrayContaining(["error invalid-field", "note unverified"]),
    );
  });

  test("lets render, explain and diff go on, and keeps the defaults", async () => {
    const objects = [RELEASE, provider()];
    const rendered = await onFiles("render -f p.yaml --no-secrets", ...objects);
    expect(argsOf(rendered)).toEqual(["--token=placeholder-token", "--v=2"]);
    expect((await onFiles("explain --no-secrets -f p.yaml Deployment/demo", ...objects)).stdout).toContain("TOKEN");
    expect((await onFiles("diff -f p.yaml --against p.yaml --no-secrets", ...objects)).code).toBe(0);
  });

  test("excuses neither a variable that no Secret could set, nor an absent ConfigMap", async () => {
    expect(await findings(" --no-secrets", sampleProvider("demo"))).toEqual(["error cannot-render"]);
    expect(await findings(" --no-secrets", provider({ additionalManifests: { name: "a" } }))).toEqual([
      "error cannot-render",
    ]);
  });
});

describe("spec.variables", () => {
  const variables = { TOKEN: "from-git", LEVEL: "4" };

  test("fill the release, and are never masked", async () => {
    const objects = [RELEASE, sampleProvider("demo", { variables })];
    expect(argsOf(await onFiles("render -f p.yaml", ...objects))).toEqual(["--token=from-git", "--v=4"]);
    const path = "spec.template.spec.containers[*].args";
    expect((await onFiles(`explain -f p.yaml Deployment/demo ${path}`, ...objects)).stdout).toContain("=from-git");
  });

  test("lose a clash with the Secret, with a warning", async () => {
    const objects = [secret("vars", { TOKEN: "from-secret" }), provider({ variables })];
    expect(argsOf(await onFiles("render -f p.yaml", RELEASE, ...objects))[0]).toBe("--token=from-secret");
    expect(await findings("", ...objects)).toEqual(["warning variable-clash"]);
  });

  test("a name that the release does not read is a warning only as a likely typo", async () => {
    const setting = (name) => sampleProvider("demo", { variables: { TOKEN: "a", [name]: "4" } });
    expect(await findings("", setting("LEVLE"))).toEqual(["warning unused-variable"]);
    expect(await findings("", setting("FOR_ANOTHER_PROVIDER"))).toEqual(["note unused-variable"]);
  });
});

describe("variables", () => {
  const rows = async (...objects) =>
    (await onFiles("variables -f p.yaml", RELEASE, ...objects)).stdout
      .trimEnd()
      .split("\n")
      .slice(1)
      .map((line) => line.split(/ {3,}/).slice(1));

  test("says where each is set, and prints no secret value", async () => {
    expect(await rows(secret("vars", { TOKEN: "hunter2" }), provider({ variables: { LEVEL: "4" } }))).toEqual([
      ["LEVEL", "2", 'in spec.variables, to "4"'],
      ["TOKEN", "(required)", "in Secret vars"],
    ]);
  });

  test.each([
    [[sealed({ TOKEN: "AgB1" }), provider()], "in SealedSecret vars"],
    [[provider()], "unknown: it may be in Secret vars"],
    [[sampleProvider("demo")], "no, so the render fails"],
  ])("works where the render would not", async (objects, state) => expect((await rows(...objects))[1][2]).toBe(state));
});

test("images needs no Secret, and names each image before and after the mirrors", async () => {
  const spec = { imageMirrors: [{ from: "example.com", to: "mirror.example/capi" }] };
  for (const one of [provider(spec), sampleProvider("demo", spec)]) {
    expect(JSON.parse((await onFiles("images -f p.yaml -o json", RELEASE, one)).stdout)).toEqual([
      {
        provider: "InfrastructureProvider demo/demo",
        object: "Deployment/demo",
        container: "manager",
        released: "example.com/manager:v1",
        pulled: "mirror.example/capi/manager:v1",
      },
    ]);
  }
  const names = await onFiles("images -f p.yaml -o name", RELEASE, provider(spec));
  expect(names.stdout).toBe("mirror.example/capi/manager:v1\n");
});
