import { readFileSync } from "node:fs";
import { certManagerSettings, versionForKubernetes } from "../../src/cli/init/cert-manager.js";
import { parseManifests } from "../../src/manifest/object.js";
import { printYamlDocuments } from "../../src/manifest/yaml/write.js";
import { catalogUrl } from "../../src/source/catalog.js";
import { cli, folderWith } from "../support/cli.js";
import { downloader } from "../support/download.js";
import { describeWith, shared } from "../support/needs.js";
import { CERT_MANAGER, certManagerProvider } from "../support/repository.js";
import { artifact, serve } from "../support/servers.js";

const provider = certManagerProvider({ version: "v1.19.6" });
const components = printYamlDocuments(CERT_MANAGER);
const release = { version: "v1.19.6", metadata: "", components };

async function run(words, files = {}) {
  const { code, stdout, stderr } = await cli(words, { files: { "provider.yaml": [provider], ...files } });
  expect([code, code === 0 ? "" : stderr]).toEqual([0, ""]);
  return stdout;
}

describe("cert-manager's release, which has no metadata.yaml", () => {
  test("comes from GitHub, where the latest is the newest stable one", async () => {
    const { pathname } = new URL(catalogUrl("AddonProvider", "cert-manager"));
    const tags = ["v1.20.0-alpha.1", "v1.18.9", "v1.19.6"].map((tag) => ({ tag_name: tag }));
    const { url } = await serve({
      "/api/v3/repos/cert-manager/cert-manager/releases": tags,
      "/cert-manager/cert-manager/releases/download/v1.19.6/cert-manager.yaml": components,
    });
    expect(await downloader("url")(url + pathname, undefined, {}, { provider })).toEqual(release);
  });

  test("comes from an OCI artifact that is pinned by digest", async () => {
    const { digest, routes } = artifact("cm", { "cert-manager.yaml": components });
    const oci = `${(await serve(routes)).host}/cm@${digest}`;
    const pinned = certManagerProvider({ fetchConfig: { oci } });
    expect(await downloader("oci")(oci, "v1.19.6", {}, { provider: pinned })).toMatchObject(release);
  });

  test.each(["cert-manager", "addon-cert-manager"])(
    "is preloaded from the folder %s, and renders from that",
    async (home) => {
      const releases = folderWith({ [`${home}/v1.19.6/cert-manager.yaml`]: components });
      const files = { "stored.yaml": await run(`preload -f provider.yaml --releases ${releases}`) };
      const rendered = await run("render -f provider.yaml -f stored.yaml", files);
      expect(parseManifests(rendered).map(({ kind }) => kind)).toContain("Deployment");
    },
  );

  test("is planned one minor at a time", async () => {
    const versions = ["v1.19.6", "v1.20.2", "v1.21.1"];
    const releases = folderWith(
      Object.fromEntries(versions.map((one) => [`cert-manager/${one}/cert-manager.yaml`, components])),
    );
    const { steps } = JSON.parse(await run(`plan -f provider.yaml --releases ${releases} -o json`));
    expect(steps.map(({ versions }) => versions["addon-cert-manager"])).toEqual(["v1.20.2", "v1.21.1"]);
  });

  test.each(["cert-manager", "addon-cert-manager"])(
    "takes a path, and the images of %s, from clusterctl.yaml",
    async (key) => {
      const url = `${folderWith({ "v1.19.6/any.yaml": components })}/latest/any.yaml`;
      const config = { "cert-manager": { url }, images: { [key]: { repository: "mirror.example" } } };
      const files = { "c.yaml": JSON.stringify(config), "provider.yaml": [{ ...provider, spec: {} }] };
      expect(await run("images -f provider.yaml --clusterctl-config c.yaml", files)).toContain(
        "mirror.example/manager:v1",
      );
    },
  );
});

describeWith("shared")("the real cert-manager", () => {
  test("is rendered as released but for two labels, wherever its Provider is", async () => {
    const text = readFileSync(shared("releases", "cert-manager", "v1.19.6", "cert-manager.yaml"), "utf8");
    const expected = parseManifests(text).filter(({ kind }) => kind !== "Namespace");
    for (const { metadata } of expected)
      Object.assign(metadata.labels, {
        "clusterctl.cluster.x-k8s.io": "",
        "cluster.x-k8s.io/provider": "addon-cert-manager",
      });
    const files = { "provider.yaml": [{ ...provider, metadata: { name: "cert-manager", namespace: "elsewhere" } }] };
    expect(parseManifests(await run(`render -f provider.yaml --releases ${shared("releases")}`, files))).toEqual(
      expected,
    );
  });
});

test.each([
  [29, "v1.19.6"],
  [31, "v1.19.6"],
  [32, "v1.20.2"],
  [34, "v1.21.1"],
  [40, "v1.21.1"],
])("init chooses, for Kubernetes 1.%d, cert-manager %s", (minor, version) =>
  expect(versionForKubernetes(provider, ["v1.19.6", "v1.21.1", "v1.22.0-rc.1", "v1.20.2"], minor)).toBe(version),
);

test.each([
  [{ timeout: "soon" }, "is not a duration"],
  [{ timeout: "0s" }, "must be longer than zero"],
  [{ externallyprovisioned: "perhaps" }, "must be true or false"],
  [{ version: "newest" }, "is not a version"],
])("the cert-manager section %j is refused", (section, message) =>
  expect(() => certManagerSettings({ file: { "cert-manager": section } })).toThrow(message),
);
