import { readFileSync } from "node:fs";
import { join } from "node:path";
import {
  condition,
  configMap,
  CONTROLLERS,
  eventually,
  labelPatch,
  managerPatch,
  namespace,
  objectWrites,
  secret,
  useCluster,
} from "../support/cluster.js";
import { describeWith, shared } from "../support/needs.js";
import { buildReleased, RELEASED_COMMITS } from "../support/released.js";
import { aws, bootstrap, core } from "../support/releases.js";
import { loopbackCertificate, serve } from "../support/servers.js";

for (const commit of RELEASED_COMMITS) {
  describeWith(
    "history",
    "shared",
    "kube-controller-manager",
  )(`a cluster that ${commit} installed`, () => {
    const bed = useCluster({ operator: false, controllers: CONTROLLERS });

    /** Serves a real release from `mirror`, and returns the fields of a spec that point there. */
    function from(mirror, label, version, file) {
      for (const name of ["metadata.yaml", file])
        mirror.routes[`/${label}/${version}/${name}`] = readFileSync(shared("releases", label, version, name));
      const url = `${mirror.url}/${label}/${version}/${file}`;
      return { version, fetchConfig: { url, caSecret: { name: "ca", namespace: "default" } } };
    }

    /** Starts the current build, and returns its writes until it has found every Provider Ready. */
    async function takeOver(providers) {
      await bed.operator.stop("SIGTERM");
      const before = bed.writes().length;
      await bed.startOperator(["--v=4"]);
      const settled = () =>
        new Set(bed.operator.logs.filter(({ state }) => state === "ready").map((log) => log.provider));
      await eventually(() => settled().size === providers.length);
      await bed.quiet();
      return bed.writes().slice(before);
    }

    test("is taken over without a restart, with its source down, and its inventory still prunes", async () => {
      const { folder, executable } = buildReleased(commit);
      const mirror = await serve();
      const extras = (...names) =>
        configMap("extras", { manifests: JSON.stringify(names.map((name) => configMap(name, {}))) }, "capi-system");
      const coreSpec = {
        ...from(mirror, "cluster-api", "v1.12.0", "core-components.yaml"),
        additionalManifests: { name: "extras" },
        manager: { featureGates: { ClusterTopology: true }, additionalArgs: { "--b": "1", "--a": "2" } },
        patches: [managerPatch({ resources: { limits: { memory: "1Gi" } } }), labelPatch("Service", { team: "a" })],
      };
      const providers = [
        core(coreSpec),
        bootstrap({
          ...from(mirror, "bootstrap-kubeadm", "v1.12.0", "bootstrap-components.yaml"),
          drift: { mode: "Report" },
        }),
        aws({
          ...from(mirror, "infrastructure-aws", "v2.11.1", "infrastructure-components.yaml"),
          configSecret: { name: "vars" },
        }),
      ];
      await bed.cluster.installCrds(join(folder, "crds"));
      await bed.cluster.installCrds(shared("releases", "cert-manager.crds.yaml"));
      await bed.put(
        ...providers.map(({ metadata }) => namespace(metadata.namespace)),
        secret("ca", { "ca.crt": (await loopbackCertificate()).cert }, "default"),
        secret("vars", { AWS_B64ENCODED_CREDENTIALS: btoa("made-up credentials") }, "elsewhere"),
        extras("kept", "dropped"),
        ...providers,
      );
      bed.operator = await bed.cluster.spawnOperator([], undefined, {}, executable).logged();
      for (const provider of providers) await bed.until(provider);
      await bed.quiet();
      const readiness = async () => (await Promise.all(providers.map(bed.read))).map((one) => condition(one, "Ready"));
      const [ready, requests] = [await readiness(), mirror.requests.length];
      for (const path of Object.keys(mirror.routes)) delete mirror.routes[path];

      // The operator upgrades its own CRDs. Of what is installed, only the owner references change.
      const workloads = async () =>
        (await bed.list("Deployment")).map(({ metadata, spec }) => [
          metadata.generation,
          spec,
          metadata.ownerReferences,
        ]);
      const unowned = (await workloads()).map(([generation, spec]) => [generation, spec, undefined]);
      const isOwn = (write) => /-rollback$|operator\.cluster\.x-k8s\.io$/.test(write);
      const writes = objectWrites(await takeOver(providers));
      expect(writes.filter((write) => !write.startsWith("patch ") && !isOwn(write))).toEqual([]);
      expect(await workloads()).toEqual(unowned);
      expect(await readiness()).toEqual(ready);
      await bed.cluster.installCrds("crds");
      expect(objectWrites(await takeOver(providers))).toEqual([]);
      expect(await readiness()).toEqual(ready);

      await bed.put(extras("kept"));
      await bed.gone(configMap("dropped", {}, "capi-system"));
      expect(await bed.get("ConfigMap", "kept", "capi-system")).toBeDefined();
      await bed.until(providers[0]);
      expect(mirror.requests).toHaveLength(requests);
    }, 400_000);
  });
}
