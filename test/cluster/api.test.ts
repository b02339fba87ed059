import { readFileSync } from "node:fs";
import { PROVIDER_KINDS } from "../../src/api/kinds.js";
import { schemaProblems } from "../../src/api/validate.js";
import { parseJson, printJson } from "../../src/manifest/json-text.js";
import { parseManifests } from "../../src/manifest/object.js";
import { printYaml } from "../../src/manifest/yaml/write.js";
import { sampleProvider, useCluster } from "../support/cluster.js";

const bed = useCluster({ operator: false, kubelet: false });
const named = (name, spec) => ({ ...sampleProvider("x"), metadata: { name, namespace: "default" }, spec });

async function roundTrip(provider, ...flags) {
  await bed.kubectl(["apply", "--validate=strict", ...flags, "-f", "-"], printYaml(provider));
  return (await bed.read(provider)).spec;
}

test("all eight kinds are served, and explain themselves", async () => {
  const resources = await bed.kubectl("api-resources --api-group=operator.cluster.x-k8s.io --no-headers");
  expect(
    resources
      .trim()
      .split("\n")
      .map((line) => line.split(/ +/).at(-1))
      .sort(),
  ).toEqual([...PROVIDER_KINDS, "ProviderPolicy"].sort());
  expect(await bed.kubectl("explain coreprovider.spec.patches.target")).toContain("regular expressions (RE2)");
});

test("a new Provider does not pass for current, and manager gets upstream's default", async () => {
  await roundTrip(named("defaults", { manager: {} }));
  expect(await bed.read(named("defaults"))).toMatchObject({
    spec: { manager: { verbosity: 1 } },
    status: { observedGeneration: -1 },
  });
});

test.each([
  [{ fetchConfig: { url: "https://example.com/a/b", oci: "example.com/a" } }, "exactly one of"],
  [{ fetchConfig: {} }, "exactly one of"],
  [{ deployment: { replicas: -1 } }, "replicas"],
  [{ manager: { leaderElection: { leaderElect: true } } }, "leaseDuration"],
  [{ drift: { mode: "repair" } }, "mode"],
  [{ pathces: [] }, "pathces"],
])("the server and lint both refuse %j", async (spec, word) => {
  await expect(roundTrip(named("refused", spec))).rejects.toThrow(word);
  expect(
    schemaProblems(named("refused", spec))
      .map(({ message }) => message)
      .join(),
  ).toContain(word);
});

describe.each([["client-side"], ["server-side", "--server-side"]])("%s apply", (name, ...flags) => {
  test("keeps every form of entry whole", async () => {
    const patches = [
      {
        target: { kind: "Deployment" },
        patch: { spec: { replicas: 2, big: 9223372036854775807n, $retainKeys: ["a"] } },
      },
      { target: { kind: "Service" }, patch: [{ op: "add", path: "/a", value: { b: [1] } }] },
      { apiVersion: "apps/v1", kind: "Deployment", metadata: { name: "m", labels: { a: "b" } }, spec: { replicas: 2 } },
      { resource: "v1/Service", paths: [{ operation: "add", path: "a", value: { b: 1 } }] },
      { taget: { knd: "Service" }, patch: "a: b" },
    ];
    const spec = { patches, manifestPatches: ["kind: Service"] };
    expect(printJson(await roundTrip(named(`${name}-forms`, spec), ...flags)).length).toBe(printJson(spec).length);
    expect(await roundTrip(named(`${name}-forms`, spec), ...flags)).toEqual(parseJson(printJson(spec)));
  });

  test("keeps or drops a null as the patching guide says", async () => {
    const spec = (key) => ({
      patches: [
        { patch: `metadata: {labels: {${key}: null}}` },
        { patch: { metadata: { labels: { [key]: null } } } },
        { kind: "Service", metadata: { labels: { [key]: null } } },
        { patch: [{ op: "add", path: `/${key}`, value: null }] },
      ],
    });
    const kept = async (key) =>
      (await roundTrip(named(`${name}-nulls`, spec(key)), ...flags)).patches.map((entry) =>
        JSON.stringify(entry).includes("null"),
      );
    const expected = name === "server-side" ? [true, true, true, true] : [true, false, false, false];
    expect({ created: await kept("a"), updated: await kept("b") }).toEqual({ created: expected, updated: expected });
  });
});

test("the example passes strict validation", async () => {
  const [example] = parseManifests(readFileSync("examples/provider.yaml", "utf8"));
  expect(await roundTrip({ ...example, metadata: { name: "cluster-api", namespace: "default" } })).toEqual(
    example.spec,
  );
});
