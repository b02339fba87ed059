import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { providerCrd } from "../../src/api/crd.js";
import { PROVIDER_KINDS } from "../../src/api/kinds.js";
import { renderProvider } from "../../src/index.js";
import { parseManifests, refOf } from "../../src/manifest/object.js";
import { printYamlDocuments } from "../../src/manifest/yaml/write.js";
import { cli, folderWith } from "../support/cli.js";
import {
  configMap,
  crd,
  deployment,
  eventually,
  inSpace,
  manager,
  namespace,
  releaseConfigMap,
  sampleObjects,
  sampleProvider,
  secret,
} from "../support/cluster.js";
import { helm, useEmptyCluster } from "../support/install.js";
import { createAs, killAtEveryNewWrite } from "../support/migrate.js";
import { describeWith } from "../support/needs.js";

const UPSTREAM_CHART = "{apiVersion: v2, name: upstream, version: 0.28.0}";
const HOME = "capi-operator-system";
const IMAGE = "registry.example/provider-operator:0.1.0";
const labels = { "clusterctl.cluster.x-k8s.io/core": "capi-operator" };
const withMetadata = (object, more) => ({ ...object, metadata: { ...object.metadata, ...more } });
const labelled = (object) => withMetadata(object, { labels });
const clientConfig = { service: { name: "capi-operator-webhook-service", namespace: HOME } };

const upstreamCrds = () =>
  PROVIDER_KINDS.map(providerCrd).map((crd) => {
    const conversion = { strategy: "Webhook", webhook: { clientConfig, conversionReviewVersions: ["v1"] } };
    const versions = crd.spec.versions.map(({ additionalPrinterColumns, ...version }) => version);
    return labelled({ ...crd, spec: { ...crd.spec, versions, conversion } });
  });

const CRDS = `crd ${upstreamCrds()
  .map(({ metadata }) => metadata.name)
  .join(" ")}`;

const upstreamWebhook = (type) => ({
  apiVersion: "admissionregistration.k8s.io/v1",
  kind: `${type}WebhookConfiguration`,
  metadata: { name: `capi-operator-${type.toLowerCase()}-webhook-configuration`, labels },
  webhooks: [
    {
      name: "providers.example.com",
      admissionReviewVersions: ["v1"],
      sideEffects: "None",
      clientConfig,
      rules: [{ apiGroups: ["operator.cluster.x-k8s.io"], apiVersions: ["*"], operations: ["*"], resources: ["*"] }],
    },
  ],
});

const upstreamObjects = (container, pod) =>
  [...sampleObjects("upstream").slice(0, 3), deployment("upstream", container, pod)].map(labelled);

describeWith("helm", "kube-controller-manager")("migrate, from upstream", () => {
  const bed = useEmptyCluster();
  const provider = sampleProvider("cluster-api", { configSecret: { name: "variables" } });
  const release = [deployment("cluster-api"), secret("login", { token: "${TOKEN}" })];
  const read = (object) => bed.cluster.client.get(refOf(object));
  const readDeployment = (name, space) => read(inSpace(deployment(name), space));
  const migrate = (words) => cli(`migrate ${words}`, { env: { KUBECONFIG: bed.cluster.plane.kubeconfig } });

  async function installCrds() {
    await bed.cluster.installCrds(folderWith({ "crds.yaml": upstreamCrds() }));
    // As cert-manager does. The API server takes only a real certificate here.
    const caBundle = readFileSync(bed.cluster.plane.caFile, "base64");
    const injected = JSON.stringify({ spec: { conversion: { webhook: { clientConfig: { caBundle } } } } });
    await bed.kubectl(`patch ${CRDS} --field-manager=cainjector --type=merge -p ${injected}`);
    await bed.cluster.playKubelet();
  }

  /** Leaves what upstream's pod leaves once it has installed the Provider. */
  async function playUpstream(home, images) {
    const { cluster } = bed;
    const inputs = [releaseConfigMap("cluster-api", release), secret("variables", { TOKEN: "s3cret" }, "cluster-api")];
    await cluster.put([...inputs, secret("capi-operator-webhook-service-cert", { "tls.key": "key" }, home)]);
    const { metadata } = await read(provider);
    const ownerReferences = [
      { apiVersion: provider.apiVersion, kind: provider.kind, name: "cluster-api", uid: metadata.uid },
    ];
    const options = { variables: { TOKEN: "s3cret" }, images };
    const { objects } = renderProvider(provider, { components: printYamlDocuments(release) }, options);
    const caches = ["v0.9.0", "v1.0.0"].map((v) =>
      secret(`core-cluster-api-${v}-cache`, { cache: "s3cret" }, "cluster-api"),
    );
    await createAs(
      "manager",
      cluster,
      [...objects, ...caches].map((object) => withMetadata(object, { ownerReferences })),
    );
    await cluster.put([secret("core-cluster-api-my-own-cache", {}, "cluster-api")]);
    const lastTransitionTime = "2026-01-01T00:00:00Z";
    const ready = {
      type: "Ready",
      status: "True",
      reason: "Available",
      message: "",
      observedGeneration: 1,
      lastTransitionTime,
    };
    const status = { installedVersion: "v1.0.0", contract: "v1beta2", observedGeneration: 1, conditions: [ready] };
    await cluster.client.replaceStatus(await read(provider), status);
    await cluster.put(["Mutating", "Validating"].map(upstreamWebhook));
    await eventually(() =>
      expect(bed.kubectl("label coreprovider --all -A a=b --dry-run=server")).rejects.toThrow("failed calling webhook"),
    );
  }

  /** With its hooks off, upstream's release owns the Provider and its Namespace. */
  async function installWithHelm() {
    await installCrds();
    const objects = [...upstreamObjects(), namespace("cluster-api"), provider];
    const chart = folderWith({ "Chart.yaml": UPSTREAM_CHART, "templates/all.yaml": objects });
    await bed.helm(`install capi-operator ${chart} -n ${HOME} --create-namespace`);
    await playUpstream(HOME);
  }

  /** All that a restart or a recreation would show in. */
  async function running() {
    const [{ metadata }, workload] = [await read(provider), await readDeployment("cluster-api", "cluster-api")];
    return [metadata.uid, metadata.generation, workload.metadata.uid, workload.spec];
  }

  async function expectUpstreamGone() {
    const left = await bed.kubectl("get deploy,svc,sa,clusterroles,secrets,mutatingwebhookconfigurations -A -o name");
    expect(left).not.toMatch(/upstream|capi-operator|\d-cache/);
    expect(left).toContain("my-own-cache");
    await bed.kubectl("get -f crds");
    expect(await bed.kubectl(`get ${CRDS} -o jsonpath={..conversion.strategy}`)).toBe(Array(7).fill("None").join(" "));
    expect((await bed.cluster.until(provider)).status.inventory).toHaveLength(release.length);
  }

  test("killed again and again, it replaces a Helm release, and restarts nothing", async () => {
    await installWithHelm();
    const before = await running();
    const out = folderWith();
    const writes = await killAtEveryNewWrite(bed.cluster, ["migrate", "--image", IMAGE, "--out", out]);

    expect(writes[0]).toBe(`DELETE /api/v1/namespaces/${HOME}/secrets/sh.helm.release.v1.capi-operator.v1`);
    await expect(bed.helm(`uninstall capi-operator -n ${HOME}`)).rejects.toThrow("not found");
    await expectUpstreamGone();
    expect(await running()).toEqual(before);
    expect(manager(await readDeployment("provider-operator", HOME)).image).toBe(IMAGE);
    expect(readdirSync(out)).toEqual(["cluster-api.yaml", "secret.cluster-api.variables.yaml"]);
    expect(parseManifests(readFileSync(join(out, "cluster-api.yaml"), "utf8"))[1]).toEqual(provider);
  }, 600_000);

  test("from the manifest, it waits for Flux and for consent, and the operator inherits clusterctl.yaml", async () => {
    await installCrds();
    const container = {
      env: [{ name: "NO_PROXY", value: ".svc" }],
      volumeMounts: [{ name: "config", mountPath: "/config" }],
    };
    const objects = upstreamObjects(container, { volumes: [{ name: "config", configMap: { name: "clusterctl" } }] });
    const config = configMap("clusterctl", { "clusterctl.yaml": "images: {all: {repository: mirror.example}}" });
    await bed.cluster.put([labelled(namespace("ops")), namespace("cluster-api"), provider]);
    await bed.cluster.plane.kubectl(["apply", "-n", "ops", "-f", "-"], printYamlDocuments([...objects, config]));
    await playUpstream("ops", { all: { repository: "mirror.example" } });
    const before = await running();

    const group = "kustomize.toolkit.fluxcd.io";
    const { spec, ...kind } = crd(group);
    const names = { kind: "Kustomization", plural: "kustomizations" };
    const flux = { apiVersion: `${group}/v1`, kind: names.kind, metadata: { name: "capi", namespace: "ops" } };
    await bed.cluster.put([{ ...kind, metadata: { name: `kustomizations.${group}` }, spec: { ...spec, names } }, flux]);
    await bed.kubectl(`label deployment upstream -n ops ${group}/name=capi ${group}/namespace=ops`);
    const refusal = (text) => ({ code: 1, stderr: expect.stringContaining(text) });
    expect(await migrate(`--image ${IMAGE}`)).toMatchObject(refusal("Kustomization/capi in ops would install"));
    await bed.cluster.put([{ ...flux, spec: { suspend: true } }]);
    expect(await migrate("--timeout 1m")).toMatchObject(refusal("no operator would be left"));
    await bed.kubectl("set env deployment/cluster-api -n cluster-api BY=hand");
    const changing = await migrate(`--image ${IMAGE}`);
    expect(changing).toMatchObject({
      ...refusal("would change as shown"),
      stdout: expect.stringContaining("will roll out"),
    });
    expect((await readDeployment("upstream", "ops")).spec.replicas).toBe(1);
    await bed.kubectl("set env deployment/cluster-api -n cluster-api BY-");

    expect(await migrate(`--image ${IMAGE}`)).toMatchObject({
      code: 0,
      stderr: expect.stringContaining("while it is suspended"),
    });
    await expectUpstreamGone();
    expect(await running()).toEqual(before);
    expect(await migrate(`--image ${IMAGE}-fixed`)).toMatchObject({ code: 0 });
    expect(manager(await readDeployment("provider-operator", "ops"))).toMatchObject({
      ...container,
      image: `${IMAGE}-fixed`,
    });
  }, 600_000);

  test("with --no-operator the chart can follow, and the documented command leads back to upstream", async () => {
    await installWithHelm();
    const before = await running();
    expect(await migrate("--no-operator")).toMatchObject({ code: 0 });
    const values = { core: { "cluster-api": { namespace: "cluster-api", ...provider.spec } } };
    await bed.helm(`install provider-operator config/chart -n ${HOME} --take-ownership`, values);
    await bed.helm(`uninstall provider-operator -n ${HOME}`);

    const chart = folderWith({ "Chart.yaml": UPSTREAM_CHART, "templates/crds.yaml": upstreamCrds() });
    const [, command] = /helm (upgrade --install capi-operator .*?)```/s.exec(
      readFileSync("docs/migration.md", "utf8"),
    );
    const isHelm3 = (await helm(["version", "--short"])).startsWith("v3");
    const words = command.match(/[^\s\\]+/g).filter((word) => !(isHelm3 && word === "--force-conflicts"));
    await bed.helm(words.join(" ").replace("capi-operator/cluster-api-operator", chart));

    expect(await bed.kubectl(`get ${CRDS} -o jsonpath={..conversion.strategy}`)).toBe(
      Array(7).fill("Webhook").join(" "),
    );
    expect(await running()).toEqual(before);
  });
});
