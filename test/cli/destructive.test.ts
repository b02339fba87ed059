import { shippedRolesWith } from "../../src/cli/input/operator-roles.js";
import { checkRights } from "../../src/review/operator-rights.js";
import { configMap, crd, namespace, releaseConfigMap, sampleObjects, sampleProvider } from "../support/cluster.js";
import { EDITS } from "../support/immutable-changes.js";
import { onFiles, run } from "./in-process.js";

const diff = (before, after) =>
  run("diff -f new.yaml --against old.yaml -o markdown", { files: { "old.yaml": before, "new.yaml": after } });
const releases = (first, second) => [releaseConfigMap("a", first), releaseConfigMap("a", second, "v1.1.0")];
const a = (spec) => [...releases(sampleObjects("a"), [configMap("new", {})]), sampleProvider("a", spec)];
const said = (code, pattern) => ({ code, stdout: expect.stringMatching(pattern) });

describe("a change that touches no rendered object", () => {
  const providerCrd = {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: "infrastructureproviders.operator.cluster.x-k8s.io" },
  };
  const orphan = a({ deletionPolicy: "Orphan" });

  test.each([
    [[namespace("a"), ...orphan], orphan, /Warning.*Namespace a is removed.*\n.*Revert.*does not undo this/],
    [[providerCrd, ...a()], a(), /Warning.*the CRD infrastructureproviders\S+ is removed/],
    [orphan, a({ deletionPolicy: "Delete" }), /Warning.*from Orphan to Delete, .*even while clusters use them/],
    [orphan, a(), /Warning.*from Orphan to DeleteIfUnused/],
    [a(), a({ deletionPolicy: "Delete" }), /Warning.*from DeleteIfUnused to Delete/],
    [a(), orphan, /Note.*from DeleteIfUnused to Orphan/],
    [orphan, [namespace("a")], /Warning.*the Provider is removed; .*leaves its objects running/],
    [a(), [namespace("a")], /Warning.*the Provider is removed; .*refused while the provider is in use/],
  ])("is shown (%#)", async (before, after, pattern) => {
    expect(await diff(before, after)).toMatchObject(said(1, pattern));
  });

  test.each([
    ["a Namespace that holds no provider goes", [namespace("b"), ...a()], a()],
    ["the default policy is written out", a(), a({ deletionPolicy: "DeleteIfUnused" })],
    ["the version is left out, which keeps the one that runs", a(), a({ version: "" })],
  ])("is none where %s", async (_, before, after) => {
    expect(await diff(before, after)).toMatchObject(said(0, /^Nothing changes/));
  });
});

describe("an immutable field", () => {
  test.each(EDITS)("$title", async ({ before, after, isRefused }) => {
    const files = [...releases([before], [after]), sampleProvider("a")];
    const refusal = /error: .*which is immutable; add \{kind: \w+, name: x\} to spec.recreate/;
    expect(refusal.test((await onFiles("diff -f p.yaml --to-version v1.1.0", ...files)).stderr)).toBe(isRefused);
    expect(refusal.test((await onFiles("lint -f p.yaml --to-version v1.1.0", ...files)).stdout)).toBe(isRefused);
  });

  test("passes with spec.recreate, and the summary says what is lost", async () => {
    const { before, after } = EDITS.at(-1);
    const files = [...releases([before], [after]), sampleProvider("a", { recreate: [{ kind: before.kind }] })];
    expect(await onFiles("diff -f p.yaml --to-version v1.1.0", ...files)).toMatchObject(
      said(1, /does not bring back the data of PersistentVolumeClaim\/x/),
    );
  });
});

describe("a kind that the shipped RBAC does not cover", () => {
  const monitor = { apiVersion: "monitoring.coreos.com/v1", kind: "ServiceMonitor", metadata: { name: "a" } };
  const at = (version) => [...releases(sampleObjects("a"), [monitor]), sampleProvider("a", { version })];
  const grant = {
    apiVersion: "rbac.authorization.k8s.io/v1",
    kind: "ClusterRole",
    metadata: { name: "more", labels: { "operator.cluster.x-k8s.io/aggregate-to-operator": "true" } },
    rules: [{ apiGroups: ["monitoring.coreos.com"], resources: ["servicemonitors"], verbs: ["*"] }],
  };

  test("is a warning when a change brings it in, unless the files grant the right", async () => {
    const lacks = "lacks get, list, watch, create, patch on servicemonitors.monitoring.coreos.com";
    expect((await diff(at("v1.0.0"), at("v1.1.0"))).stdout).toMatch(new RegExp(`Warning.*${lacks}`));
    expect(await onFiles("lint -f p.yaml --strict --to-version v1.1.0", ...at("v1.0.0"))).toMatchObject(said(1, lacks));
    expect((await diff(at("v1.0.0"), [grant, ...at("v1.1.0")])).stderr).toBe("");
  });

  test("is a warning when its stored objects have to be rewritten", () => {
    const migrating = (group) => {
      const changes = [{ action: "update", object: crd(group), migrateFrom: ["v1alpha1"] }];
      return checkRights({ changes, revision: { objects: [] } }, shippedRolesWith([])).map(({ detail }) => detail);
    };
    expect(migrating("example.com")).toEqual([expect.stringContaining("add example.com to the chart's")]);
    expect(migrating("infrastructure.cluster.x-k8s.io")).toEqual([]);
  });

  test("is only a note for what may be installed already", async () => {
    expect(await onFiles("lint -f p.yaml --strict", ...at("v1.1.0"))).toMatchObject(said(0, /note: .*servicemonitors/));
    expect((await diff(at("v1.1.0"), at("v1.1.0"))).stderr).toBe("");
  });
});
