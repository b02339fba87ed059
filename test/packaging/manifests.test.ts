import { readFileSync } from "node:fs";
import { program } from "../../scripts/testbed/programs.js";
import { objectKey, parseManifests } from "../../src/manifest/object.js";
import { exec, folderWith, output } from "../support/cli.js";
import {
  eventually,
  labelPatch,
  namespace,
  releaseConfigMap,
  sampleObjects,
  sampleProvider,
} from "../support/cluster.js";
import { DOCUMENTED_INSTALL, template, useEmptyCluster } from "../support/install.js";
import { describeWith } from "../support/needs.js";

describeWith("helm", "kustomize")("the chart", () => {
  test.each([
    [["default"], {}],
    [["webhook"], { webhook: { enabled: true } }],
    [["default"], { rbac: { migration: true } }],
  ])("agrees with %j in config", async (bases, values) => {
    const built = await Promise.all(bases.map((base) => output(program("kustomize"), ["build", `config/${base}`])));
    const index = (objects) =>
      Object.fromEntries(
        objects.filter(({ kind }) => kind !== "Namespace").map((object) => [objectKey(object), object]),
      );
    expect(index(await template(values, "--include-crds"))).toEqual(
      index(built.flatMap((text) => parseManifests(text))),
    );
  });

  test("gives the rights on Cluster API's groups to those of rbac.migrationGroups too", async () => {
    const objects = await template({ rbac: { migrationGroups: ["resources.azure.com"] } });
    const { rules } = objects.find(
      ({ kind, metadata }) => kind === "ClusterRole" && metadata.name === "provider-operator",
    );
    expect(rules.find(({ apiGroups }) => apiGroups.includes("cluster.x-k8s.io")).apiGroups).toContain(
      "resources.azure.com",
    );
  });

  test("has the package's version", () => {
    const { version } = JSON.parse(readFileSync("package.json", "utf8"));
    expect(readFileSync("config/chart/Chart.yaml", "utf8")).toContain(`appVersion: ${version}\n`);
  });
});

describeWith("helm", "kube-controller-manager")("on an empty cluster", () => {
  const bed = useEmptyCluster();
  const { kubectl } = bed;

  test("kubectl installs the base under restricted Pod Security; a missing permission is named and can be added", async () => {
    const apply = ["apply", "--server-side", "--warnings-as-errors", "-k", "config/default"];
    expect(
      await exec(program("kubectl"), [
        `--kubeconfig=${bed.cluster.plane.kubeconfig}`,
        `--cache-dir=${folderWith()}`,
        ...apply,
      ]),
    ).toMatchObject({ code: 0, stderr: "" });
    await bed.runInstalledOperator();
    const unusual = { apiVersion: "node.k8s.io/v1", kind: "RuntimeClass", metadata: { name: "sandbox" }, handler: "a" };
    const priority = {
      apiVersion: "scheduling.k8s.io/v1",
      kind: "PriorityClass",
      metadata: { name: "high" },
      value: 1,
    };
    const provider = sampleProvider("cluster-api");
    await bed.cluster.put([
      namespace("cluster-api"),
      releaseConfigMap("cluster-api", [...sampleObjects("cluster-api"), priority, unusual]),
      provider,
    ]);
    const { status } = await bed.cluster.until(provider, "Ready", "False", "MissingPermission");
    expect(JSON.stringify(status.conditions)).toMatch(
      /cannot list resource \\"runtimeclasses\\".*aggregate-to-operator/,
    );

    const labels = { "operator.cluster.x-k8s.io/aggregate-to-operator": "true" };
    const rules = [{ apiGroups: ["node.k8s.io"], resources: ["runtimeclasses"], verbs: ["*"] }];
    await bed.cluster.put([
      { apiVersion: "rbac.authorization.k8s.io/v1", kind: "ClusterRole", metadata: { name: "more", labels }, rules },
    ]);
    await bed.cluster.until(provider);
    expect(await kubectl("get priorityclasses -o name")).toContain("high");
    await kubectl("delete coreprovider cluster-api -n cluster-api --timeout=60s");
    expect(await kubectl("get priorityclasses,runtimeclasses -o name")).not.toMatch(/high|sandbox/);
  });

  test("a first helm install of upstream's quick start needs no --wait", async () => {
    const values = "infrastructure.docker.enabled=true,configSecret.name=credentials,configSecret.namespace=default";
    await bed.helm(`install capi-operator config/chart --create-namespace -n capi-operator-system --set ${values}`);
    const { items } = JSON.parse(await kubectl("get infrastructureproviders,coreproviders -A -o json"));
    const spec = { configSecret: { name: "credentials", namespace: "default" } };
    expect(items.map((provider) => provider.spec)).toEqual([spec, spec]);
  });

  test("helm installs operator and Providers in one pass, upgrades without deleting, and uninstalls", async () => {
    const provider = sampleProvider("cluster-api", { patches: [labelPatch("Service", { by: "helm" })] });
    const values = { core: { "cluster-api": { namespace: "cluster-api", ...provider.spec } } };
    const operator = await bed.installChart(values);
    const { metadata } = await bed.cluster.until(provider);

    await bed.helm(DOCUMENTED_INSTALL, values);
    expect((await bed.cluster.until(provider)).metadata).toMatchObject({ uid: metadata.uid, generation: 1 });
    await operator.stop();
    await bed.helm("uninstall provider-operator --namespace=capi-operator-system --wait");
    await eventually(async () =>
      expect(await kubectl("get deployments -A -o name")).toBe("deployment.apps/cluster-api\n"),
    );
    expect((await bed.cluster.until(provider)).metadata.deletionTimestamp).toBeUndefined();
  });
});
