import { readdirSync, readFileSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { metadataYaml, sampleProvider } from "../../scripts/testbed/sample.js";
import { expandFromEnvironment } from "../../src/render/variables/substitution.js";
import { COMMAND_LIMITS } from "../../src/manifest/limits.js";
import { addressOf } from "../../src/source/address.js";
import { readClusterctlConfig } from "../../src/source/clusterctl-config.js";
import { objectsReader } from "../../src/source/config-reader.js";
import { loadRelease } from "../../src/source/resolve.js";
import { cachedDownload } from "../../src/source/store/disk-cache.js";
import { localRelease } from "../../src/source/store/local-repository.js";
import { STORED_LIMITS, toConfigMaps } from "../../src/source/store/release-configmap.js";
import { newestFirst } from "../../src/util/version.js";
import { folderWith } from "../support/cli.js";
import { downloader } from "../support/download.js";
import { artifact, digestOf, serve } from "../support/servers.js";

const object = (name) => `{apiVersion: v1, kind: ConfigMap, metadata: {name: ${name}}}`;
const RELEASE = { version: "v1.0.0", metadata: metadataYaml(), components: object("published") };
const FILES = { "metadata.yaml": RELEASE.metadata, "components.yaml": RELEASE.components };
const providerFrom = (fetchConfig) => sampleProvider("demo", { fetchConfig });

test.each([
  [true, ["v1.10.0", "v1.2.0", "1.2.0", "v2.0.0-rc.1"]],
  [false, ["v2.0.0-rc.1", "v1.10.0", "v1.2.0", "1.2.0"]],
])("the newest version, with stableFirst %s", (stableFirst, order) =>
  expect(newestFirst(["v1.2.0", "edge", "v2.0.0-rc.1", "1.2.0", "v1.10.0"], String, { stableFirst })).toEqual(order),
);

describe("a release in ConfigMaps", () => {
  const URL = "https://mirror.invalid/v1.0.0/c.yaml";
  const FRESH = { ...RELEASE, components: object("fresh") };
  const sourceIsDown = () => Promise.reject(new Error("the source is down"));
  const load = (provider, configMaps, download = async () => FRESH, maxBytes) =>
    loadRelease(provider, "v1.0.0", {
      reader: objectsReader(configMaps),
      references: { variables: new Map() },
      clusterctl: { providers: null },
      download,
      limits: maxBytes && { ...COMMAND_LIMITS, bytes: maxBytes },
    });
  async function stored(provider, release, limits = STORED_LIMITS) {
    const { url, oci } = provider.spec.fetchConfig;
    const configMaps = await toConfigMaps(provider, release, limits, { source: url ?? oci });
    for (const { metadata } of configMaps) metadata.ownerReferences = [{ kind: provider.kind, name: "demo" }];
    return configMaps;
  }
  /** As version 0.1.0 stored it. */
  function unchecked(configMap) {
    delete configMap.metadata.annotations["provider.cluster.x-k8s.io/content-digest"];
    delete configMap.data["oci-manifests"];
    return configMap;
  }

  test("names every ConfigMap that it was read from, and is fetched again when one is missing", async () => {
    const provider = providerFrom({ url: URL });
    const configMaps = await stored(provider, RELEASE, { plain: 0, part: 160 });
    const { components, sources } = await load(provider, configMaps);
    expect([components, configMaps.length > 1]).toEqual([RELEASE.components, true]);
    expect(sources.map(({ name }) => name).sort()).toEqual(configMaps.map(({ metadata }) => metadata.name).sort());
    expect(await load(provider, configMaps.slice(1))).toEqual(FRESH);
  });

  test("a download that was edited, or was stored cut by 0.1.0, is fetched again; a whole one is reused", async () => {
    const provider = providerFrom({ url: URL });
    const [configMap] = await stored(provider, RELEASE);
    configMap.data.components = object("edited");
    expect(await load(provider, [configMap])).toEqual(FRESH);
    expect((await load(provider, [unchecked(configMap)], sourceIsDown)).components).toBe(object("edited"));
    configMap.data.components += '\n---\nx: "cut';
    expect(await load(provider, [configMap])).toEqual(FRESH);
  });

  test("spec.fetchConfig.digest holds for a download, a preload, a selector and a local repository", async () => {
    const [right, wrong] = [digestOf(RELEASE.components), digestOf("other")];
    const MISMATCH = `has digest ${right}, but spec.fetchConfig.digest is ${wrong}`;
    const download = await stored(providerFrom({ url: URL }), RELEASE);
    expect((await load(providerFrom({ url: URL, digest: right }), download)).components).toBe(RELEASE.components);
    expect(await load(providerFrom({ url: URL, digest: wrong }), download)).toEqual(FRESH);
    const preload = await toConfigMaps(providerFrom({}), RELEASE, STORED_LIMITS);
    await expect(load(providerFrom({ url: URL, digest: wrong }), preload)).rejects.toThrow(MISMATCH);
    await expect(load(providerFrom({ selector: {}, digest: wrong }), preload)).rejects.toThrow(MISMATCH);
    const files = Object.entries(FILES).map(([name, text]) => [`infrastructure-demo/v1.0.0/${name}`, text]);
    const folder = folderWith(Object.fromEntries(files));
    expect(localRelease(folder, providerFrom({ digest: right }), "v1.0.0")).toEqual(RELEASE);
    expect(() => localRelease(folder, providerFrom({ digest: wrong }), "v1.0.0")).toThrow(MISMATCH);
  });

  test("an OCI digest holds through an index, even against an edit that mends the recorded digest", async () => {
    const child = artifact("p", FILES);
    const index = JSON.stringify({ manifests: [{ digest: child.digest }] });
    const { url } = await serve({ ...child.routes, [`/v2/p/manifests/${digestOf(index)}`]: index }, { tls: false });
    const provider = providerFrom({ oci: `${url}/p@${digestOf(index)}` });
    const release = await downloader("oci")(provider.spec.fetchConfig.oci, "v1.0.0");
    expect((await load(provider, await stored(provider, release))).components).toBe(RELEASE.components);
    for (const edit of [
      { components: object("edited") },
      { metadata: metadataYaml("v1beta1") },
      { ociManifests: undefined },
    ])
      await expect(load(provider, await stored(provider, { ...release, ...edit }), sourceIsDown)).rejects.toThrow(
        "down",
      );

    const old = (await stored(provider, release)).map(unchecked);
    expect(await load(provider, old)).toEqual(FRESH);
    expect((await load(provider, old, sourceIsDown)).components).toBe(RELEASE.components);
  });

  test("decompression stops at the limit that the caller gives", async () => {
    const provider = providerFrom({ selector: {} });
    const large = await toConfigMaps(provider, { ...RELEASE, components: " ".repeat(2 ** 21) }, STORED_LIMITS);
    await expect(load(provider, large, sourceIsDown, 2 ** 20)).rejects.toThrow("limit of 1 MiB after decompression");
  });
});

describe("the disk cache", () => {
  const pull = downloader("oci", cachedDownload);
  let folder, registry;
  const entry = () => join(folder, "releases", readdirSync(join(folder, "releases"))[0]);
  async function downloads(ending, version, options) {
    const before = registry.requests.length;
    expect((await pull(`${registry.url}/p${ending}`, version, {}, options)).components).toBe(RELEASE.components);
    return registry.requests.length > before;
  }
  beforeEach(async () => {
    folder = process.env.PROVIDER_OPERATOR_CACHE_DIR = folderWith();
    registry = await serve(artifact("p", FILES, ["v1.0.0", "v1.1.0", "edge"]).routes, { tls: false });
  });

  test.each([
    ["", "v1.0.0", false],
    [":v1.0.0", undefined, false],
    [`@${artifact("p", FILES).digest}`, "v1.0.0", false],
    [":edge", "v1.0.0", true],
  ])("p%s at %s is downloaded a second time: %s", async (ending, version, again) =>
    expect([await downloads(ending, version), await downloads(ending, version)]).toEqual([true, again]),
  );

  test("GitHub is asked for its latest each time, which is then kept under its version", async () => {
    const files = Object.entries(FILES).map(([name, text]) => [`/o/r/releases/download/v1.0.0/${name}`, text]);
    const github = await serve({
      ...Object.fromEntries(files),
      "/api/v3/repos/o/r/releases": [{ tag_name: "v1.0.0" }],
    });
    const get = (version) =>
      downloader("url", cachedDownload)(`${github.url}/o/r/releases/latest/components.yaml`, version);
    await get();
    for (const path of Object.keys(github.routes)) delete github.routes[path];
    expect(await get("v1.0.0")).toEqual(RELEASE);
    await expect(get()).rejects.toThrow("404");
  });

  test("an entry is private, and is not used when it was edited or cut, or has another digest", async () => {
    await downloads("", "v1.0.0");
    expect(statSync(entry()).mode & 0o077).toBe(0);
    for (const damage of [(text) => text.replace("published", "edited"), (text) => text.slice(0, 99)]) {
      writeFileSync(entry(), damage(readFileSync(entry(), "utf8")));
      expect([await downloads("", "v1.0.0"), await downloads("", "v1.0.0")]).toEqual([true, false]);
    }
    await expect(downloads("", "v1.0.0", { digest: digestOf("other") })).rejects.toThrow("spec.fetchConfig.digest");
  });

  test("old entries go when a new one is written", async () => {
    await downloads("", "v1.0.0");
    utimesSync(entry(), 0, 0);
    await downloads("", "v1.1.0");
    expect([await downloads("", "v1.1.0"), await downloads("", "v1.0.0")]).toEqual([false, true]);
  });

  test.each([() => "off", () => join(folderWith({ file: "" }), "file")])(
    "is done without, if off or unwritable",
    async (place) => {
      process.env.PROVIDER_OPERATOR_CACHE_DIR = place();
      expect([await downloads("", "v1.0.0"), await downloads("", "v1.0.0")]).toEqual([true, true]);
    },
  );
});

describe("clusterctl.yaml", () => {
  const read = (text) => readClusterctlConfig(join(folderWith({ "c.yaml": text }), "c.yaml"), expandFromEnvironment);

  test.each([
    ["images: {all: {tag: 20240101}}", { all: { tag: "20240101" } }],
    ["Images: {All: {Repository: R.example, tag: 1.5}}", { all: { repository: "R.example", tag: "1.5" } }],
    ["images: {all: {tag: }, cluster-api: }", { all: {} }],
  ])("%s is read as clusterctl reads it", (text, images) => expect(read(text).images).toEqual(images));

  test("expands the environment in its URLs, and a Provider does not", () => {
    process.env.FOLDER = "demo";
    const url = "https://mirror.invalid/${FOLDER}/v1.0.0/c.yaml";
    const config = read(
      JSON.stringify({ providers: [{ name: "demo", type: "InfrastructureProvider", url }, { name: "broken" }] }),
    );
    expect(addressOf(providerFrom({}), config, new Map()).location).toBe("https://mirror.invalid/demo/v1.0.0/c.yaml");
    expect(addressOf(providerFrom({ url }), config, new Map()).location).toBe(url);
  });
});
