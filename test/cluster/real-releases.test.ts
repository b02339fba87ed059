import { printYamlDocuments } from "../../src/manifest/yaml/write.js";
import { cli } from "../support/cli.js";
import { CONTROLLERS, eventually, manager, objectWrites, secret, useCluster } from "../support/cluster.js";
import { describeWith, shared } from "../support/needs.js";
import { aws, bootstrap, controlPlane, core, preload, realUsage, renderReal } from "../support/releases.js";

const patched = (version) => ({
  version,
  manifestPatches: ["kind: Service\nmetadata: {labels: {team: platform}}"],
  patches: [
    {
      target: { kind: "Deployment" },
      patch:
        "metadata: {name: not-used}\nspec: {template: {spec: {containers: [{name: manager, resources: {limits: {memory: 1Gi}}}]}}}",
    },
    {
      target: { kind: "Deployment" },
      patch: "- {op: add, path: /spec/template/spec/containers/0/args/-, value: --v=4}",
    },
  ],
});
const three = (spec) => [core(spec), bootstrap(spec), controlPlane(spec)];

/** A cluster of its own, with shorthands for Provider files. */
function useRealCluster() {
  const bed = useCluster({ core: false, controllers: CONTROLLERS });
  const apply = (...objects) => bed.kubectl("apply --validate=strict -f -", printYamlDocuments(objects));
  const deploymentOf = async ({ metadata }, name) =>
    (await bed.list("Deployment", { namespace: metadata.namespace })).find(
      (one) => !name || one.metadata.name === name,
    );
  return { bed, apply, deploymentOf };
}

describeWith("shared", "kube-controller-manager")("an upgrade of three real providers", () => {
  const { bed, apply, deploymentOf } = useRealCluster();
  const uids = async () =>
    JSON.parse(await bed.kubectl("get deployments,crds -A -o json")).items.map(
      ({ metadata }) => `${metadata.name} ${metadata.uid}`,
    );

  test("v1.11.0 waits for cert-manager, goes to v1.12.0 with its patches and UIDs, and a restart writes nothing", async () => {
    await preload(bed, ...three({ version: "v1.11.0" }), ...three());
    await apply(...three(patched("v1.11.0")));
    expect((await bed.outcome(core(), "WaitingForCertManager")).message).toContain("install cert-manager");
    await bed.cluster.installCrds(shared("releases", "cert-manager.crds.yaml"));
    for (const provider of three()) expect((await bed.until(provider)).status.installedVersion).toBe("v1.11.0");

    const before = await uids();
    const writes = await bed.writesDuring(async () => {
      await apply(...three(patched("v1.12.0")));
      for (const provider of three()) expect((await bed.until(provider)).status.installedVersion).toBe("v1.12.0");
    });
    expect(await uids()).toEqual(expect.arrayContaining(before));
    expect(writes.filter((write) => /^delete (?:deployments|custom)/.test(write))).toEqual([]);

    for (const provider of three()) {
      const released = (await renderReal(provider)).find(({ kind }) => kind === "Deployment");
      const { image, args, livenessProbe, readinessProbe } = manager(released);
      const deployment = await deploymentOf(provider);
      expect(deployment.metadata.name).toBe(released.metadata.name);
      expect(manager(deployment)).toMatchObject({
        image,
        livenessProbe,
        readinessProbe,
        args: [...args, "--v=4"],
        resources: { limits: { memory: "1Gi" } },
      });
      for (const { metadata } of await bed.list("Service", { namespace: provider.metadata.namespace }))
        expect(metadata.labels.team).toBe("platform");
    }

    const onRestart = await bed.writesDuring(async () => {
      await bed.operator.stop("SIGTERM");
      await bed.startOperator(["--v=4"]);
      await eventually(
        () =>
          new Set(bed.operator.logs.filter(({ state }) => state === "ready").map(({ provider }) => provider)).size ===
          3,
      );
    });
    expect(onRestart).toEqual([]);
  });
});

describeWith("shared", "kube-controller-manager")("real providers at v1.12.0", () => {
  const { bed, apply, deploymentOf } = useRealCluster();

  /** Applies a file's objects, and waits for its Provider. */
  async function live(objects, reason) {
    await apply(...objects);
    return bed.outcome(objects.at(-1), reason);
  }

  beforeAll(async () => {
    await bed.cluster.installCrds(shared("releases", "cert-manager.crds.yaml"));
    await preload(bed, ...three());
  });

  // Whatever the last test changed goes back, an immutable selector included.
  beforeEach(async () => {
    const providers = three({ ...patched("v1.12.0"), recreate: [{ kind: "Deployment" }] });
    await apply(...providers);
    for (const provider of providers) await bed.until(provider);
  });

  test("make-patch finds no edit in an untouched copy of what is live", async () => {
    const kinds = "crds,deployments,services,mutatingwebhookconfigurations,validatingwebhookconfigurations";
    const files = {
      "a.yaml": await renderReal(core(patched("v1.12.0"))),
      "b.json": await bed.kubectl(`get ${kinds} -n capi-system -l cluster.x-k8s.io/provider=cluster-api -o json`),
    };
    expect(await cli("make-patch a.yaml b.json", { files })).toMatchObject({ code: 0, stdout: "[]\n" });
  });

  test("what is live is what render prints, CRD schemas to the letter", async () => {
    const rendered = await renderReal(...three(patched("v1.12.0")));
    expect(rendered.length).toBeGreaterThan(45);
    for (const { status, ...object } of rendered) {
      const actual = await bed.read(object);
      if (object.aggregationRule) delete object.rules;
      expect(actual).toMatchObject(object);
      if (object.kind === "CustomResourceDefinition") expect(actual.spec.versions).toEqual(object.spec.versions);
    }
  });

  test("01: the flag is there once, however often the Provider is reconciled", async () => {
    await live(realUsage("01"));
    await bed.writesDuring(() => bed.kubectl("label coreprovider cluster-api -n capi-system again=1"));
    expect(manager(await deploymentOf(core())).args.filter((arg) => arg.startsWith("--additional-sync"))).toHaveLength(
      1,
    );
    expect(manager(await deploymentOf(core())).args).toHaveLength(5);
  });

  test("02 and 03: a container is merged by name, or replaced", async () => {
    await live(realUsage("02"));
    expect(manager(await deploymentOf(core()))).toMatchObject({
      startupProbe: { failureThreshold: 48 },
      livenessProbe: {},
      command: ["/manager"],
    });
    const { status } = await live(realUsage("03"));
    const container = manager(await deploymentOf(bootstrap()));
    expect([container.ports.length, container.args.length, container.env, container.livenessProbe]).toEqual([
      3,
      3,
      undefined,
      undefined,
    ]);
    expect(status.patches[0].warnings.join()).toContain("livenessProbe");
  });

  test("04: a setting taken out of the file leaves the Deployment", async () => {
    const [provider] = realUsage("04");
    await live([provider]);
    expect((await deploymentOf(provider)).spec.template.spec.imagePullSecrets).toEqual([{ name: "mirror-login" }]);
    delete provider.spec.deployment.imagePullSecrets;
    await live([provider]);
    expect((await deploymentOf(provider)).spec.template.spec).not.toHaveProperty("imagePullSecrets");
  });

  test("05: a variable edited in the Secret reaches the Deployment", async () => {
    const [settings, provider] = realUsage("05");
    await live([settings, provider]);
    expect(manager(await deploymentOf(provider)).args.join()).toContain("ClusterTopology=true");
    expect(manager(await deploymentOf(provider)).args.join()).not.toContain("--v=");
    await apply({ ...settings, stringData: { CLUSTER_TOPOLOGY: "false" } });
    await eventually(async () =>
      expect(manager(await deploymentOf(provider)).args.join()).toContain("ClusterTopology=false"),
    );
  });

  test("06: a failed test or an immutable selector writes nothing; recreate carries it through", async () => {
    const [provider] = realUsage("06");
    const failing = structuredClone(provider);
    failing.spec.patches[1].patch = failing.spec.patches[1].patch.replace("value: cert}", "value: other}");
    const writes = await bed.writesDuring(async () => {
      expect((await live([failing], "ComponentsPatchError")).message).toContain(
        "patches[1]: Deployment/capi-kubeadm-control-plane-controller-manager",
      );
      expect((await live([provider], "ImmutableField")).message).toContain(
        '+ spec.selector.matchLabels["example.com/webhook"]: kcp',
      );
    });
    expect(objectWrites(writes)).toEqual([]);
    await live([{ ...provider, spec: { ...provider.spec, recreate: [{ kind: "Deployment" }] } }]);
    expect((await deploymentOf(provider)).spec.selector.matchLabels["example.com/webhook"]).toBe("kcp");
  });

  test("07: a second Deployment", async () => {
    await live(realUsage("07"));
    const { spec } = await deploymentOf(core(), "inventory-sync");
    expect(spec.template.spec.initContainers).toMatchObject([
      { image: "mirror.example.com/inventory-prepare:v2.0.0", command: ["/prepare", "--once"] },
    ]);
    expect([spec.replicas, (await deploymentOf(core(), "capi-controller-manager")).spec.replicas]).toEqual([1, 2]);
  });

  test("08: extras are installed and pruned, and aggregated rules are no drift", async () => {
    const [extras, provider] = realUsage("08");
    const writes = await bed.writesDuring(() => live([extras, provider]));
    await eventually(async () =>
      expect(JSON.stringify((await bed.get("ClusterRole", "capi-aggregated-manager-role")).rules)).toContain("racks"),
    );
    expect(writes.join()).not.toContain("capi-aggregated-manager-role");
    expect((await bed.get("Service", "capi-metrics", "capi-system")).metadata.labels["example.com/team"]).toBe(
      "platform",
    );
    await apply({ ...extras, data: { manifests: extras.data.manifests.split("---")[0] } });
    await eventually(async () => (await bed.get("Service", "capi-metrics", "capi-system")) === undefined);
    expect(await bed.get("ClusterRole", "capi-rack-reader")).toBeDefined();
  });

  test("09: without cert-manager", async () => {
    const [provider] = realUsage("09");
    await live([provider]);
    expect(await bed.kubectl(`get certificates,issuers -n ${provider.metadata.namespace} -o name`)).toBe("");
    const selector = "-l cluster.x-k8s.io/provider=bootstrap-kubeadm";
    const { items } = JSON.parse(
      await bed.kubectl(`get crds,validatingwebhookconfigurations,mutatingwebhookconfigurations ${selector} -o json`),
    );
    expect(items.map(({ metadata }) => Object.keys(metadata.annotations ?? {}).length)).toEqual([1, 1, 0, 0]);
    const inject = JSON.stringify([{ op: "add", path: "/webhooks/0/clientConfig/caBundle", value: btoa("theirs") }]);
    const patch = [
      "patch",
      "validatingwebhookconfiguration",
      items[2].metadata.name,
      "--type=json",
      "--field-manager=issuer",
      "-p",
      inject,
    ];
    expect(await bed.writesDuring(() => bed.kubectl(patch))).toEqual([]);
  });

  test("AWS installs in another namespace, without and with an IAM role", async () => {
    const provider = aws({ version: "v2.11.1", configSecret: { name: "aws" } });
    const variables = (more) =>
      secret("aws", { AWS_B64ENCODED_CREDENTIALS: btoa("[default]\nkey = not-a-real-one"), ...more }, "elsewhere");
    await preload(bed, provider);
    await live([variables(), provider]);
    expect(JSON.stringify(await renderReal(variables(), provider))).not.toContain("capa-system/");
    const role = "arn:aws:iam::000000000000:role/example";
    await apply(variables({ AWS_CONTROLLER_IAM_ROLE: role }));
    await eventually(async () => {
      expect(
        (await bed.get("ServiceAccount", "capa-controller-manager", "elsewhere")).metadata.annotations[
          "eks.amazonaws.com/role-arn"
        ],
      ).toBe(role);
    });
    await bed.until(provider);
  });
});
