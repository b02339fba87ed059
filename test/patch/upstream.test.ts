import { deployment } from "../../scripts/testbed/sample.js";
import { readDocument } from "../../src/manifest/yaml/read.js";
import { checked } from "../support/checks.js";

const RELEASE = [
  deployment("capx", { args: ["--feature-gates=Zed=True,Pool=false"] }),
  { apiVersion: "v1", kind: "ServiceAccount", metadata: { name: "a.b" } },
];
const LABEL = "metadata: {labels: {a: b}}";
const inPatches = (target, patch) => ({ patches: [{ ...(target && { target }), patch }] });
const inManifestPatches = (text) => ({ manifestPatches: [text] });
const differences = (spec, options) =>
  checked(RELEASE, spec, options).notes.filter((note) => note.startsWith("differs-from-upstream"));

test.each([
  [inManifestPatches(`kind: Deployment\n${LABEL}`), /skips an entry without apiVersion.*add "apiVersion: apps\/v1"/],
  [
    inManifestPatches(`apiVersion: apps/v1\nkind: Deployment\n---\nkind: Deployment\n${LABEL}`),
    /only the first document/,
  ],
  [
    inManifestPatches(
      "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: capx, namespace: other, labels: {a: b}}",
    ),
    /also patches Deployment\/capx.*path: \/metadata\/namespace, value: "other"/,
  ],
  [inManifestPatches(`apiVersion: apps/v1beta1\nkind: Deployment\n${LABEL}`), /selects by kind and name alone/],
  [inPatches({ name: "cap.*" }, LABEL), /as plain text.*does not patch Deployment\/capx; remove the entry/],
  [inPatches({ kind: "Deployment" }, `spec: {paused: true}\n---\n${LABEL}`), /only the first document/],
  [inPatches({ kind: "Deployment" }, "metadata: {name: renamed}"), /path: \/metadata\/name, value: "renamed"/],
  [inPatches({ kind: "Deployment" }, "metadata: {namespace: other}"), /path: \/metadata\/namespace, value: "other"/],
  [inPatches(undefined, "metadata: {name: capx, labels: {a: b}}"), /every object.*ServiceAccount\/a.b.*"target: {}"/],
  [{ manager: { featureGates: { Pool: true } } }, /gate Zed on, which upstream turns off.*"Zed: false"/],
])("%j differs from upstream, and the note says how to keep its result", (spec, note) => {
  expect(differences(spec)).toEqual([expect.stringMatching(note)]);
});

test.each([
  inManifestPatches(`apiVersion: apps/v1\nkind: Deployment\n${LABEL}`),
  inManifestPatches("apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: capx, namespace: demo, labels: {a: b}}"),
  inPatches({ name: "a.b" }, LABEL),
  inPatches({ kind: "Deployment" }, "---\nmetadata: {name: capx, labels: {a: b}}\n---\n"),
  inPatches(undefined, LABEL),
  { patches: [{ target: { name: "cap.*" }, patch: LABEL, allow: ["differs-from-upstream"] }] },
  { patches: [{ target: { name: "cap.*" }, patch: readDocument(LABEL) }] },
  { manager: { featureGates: { Zed: false } } },
])("%j has no such note", (spec) => expect(differences(spec)).toEqual([]));

test("an override of an image's name is noted, since upstream ignores it", () => {
  expect(differences({}, { images: { all: { name: "other" } } })).toEqual([expect.stringContaining('ignores "name"')]);
});

test("the patch that the note gives renames and moves the object", () => {
  const [note] = differences(inPatches({ kind: "Deployment" }, "metadata: {name: renamed, namespace: other}"));
  const { objects, diagnostics } = checked(RELEASE, inPatches({ kind: "Deployment" }, /\[\{op.*/.exec(note)[0]));
  expect([objects[0].metadata, diagnostics]).toMatchObject([{ name: "renamed", namespace: "other" }, []]);
});
