// The operator that takes upstream's place. It must reach the same sources, and render with the same clusterctl.yaml.
import { posix } from "node:path";
import { clusterctlConfigOf } from "../../engine/load/inputs.js";
import { applyObjects } from "../../install/apply-objects.js";
import { CERTIFICATE_SECRET, listAll } from "../../install/migrate/upstream.js";
import { FIELD_MANAGER, type KubeClient } from "../../kube/client.js";
import { resourcePath } from "../../kube/discovery.js";
import { printJson } from "../../manifest/json-text.js";
import { asMap, asText, mapsIn, type JsonMap } from "../../manifest/json.js";
import { nameOf, namespaceOf, refOf, type KubeObject } from "../../manifest/object.js";
import { getAt, setAt } from "../../manifest/path.js";
import { schemaOf } from "../../manifest/schema/schema.js";
import { hasChildren } from "../../manifest/yaml/write.js";
import { strategicEdit } from "../../patch/dialects/strategic.js";
import { moveToNamespace } from "../../render/namespace.js";
import { DEFAULT_CLUSTERCTL_PATH } from "../../source/clusterctl-config.js";
import { dataOf } from "../../source/config-data.js";
import { InputError } from "../../util/errors.js";
import { renderOperator, type OperatorRelease } from "../init/operator.js";
import type { MigrateFlags } from "./flags.js";

const POD = ["spec", "template", "spec"];
const CONFIG_FILE = posix.basename(DEFAULT_CLUSTERCTL_PATH);
const CONFIG_FOLDER = posix.dirname(DEFAULT_CLUSTERCTL_PATH);

export interface Successor extends OperatorRelease {
  /** The part of the Deployment that comes from upstream's. */
  inherited?: KubeObject;
}

const podOf = (deployment: KubeObject): JsonMap => asMap(getAt(deployment, POD));
const managerOf = (deployment: KubeObject): JsonMap => {
  const containers = mapsIn(podOf(deployment).containers);
  return containers.find(({ name }) => name === "manager") ?? containers[0] ?? {};
};
const holdsConfig = ({ mountPath }: JsonMap): boolean =>
  [CONFIG_FOLDER, DEFAULT_CLUSTERCTL_PATH].includes(asText(mountPath).replace(/\/$/, ""));
const withoutEmpty = (map: JsonMap): JsonMap =>
  Object.fromEntries(Object.entries(map).filter(([, value]) => typeof value === "string" || hasChildren(value)));

/** This operator's Deployment, whoever installed it. */
export async function findOperator(client: KubeClient): Promise<KubeObject | undefined> {
  const labelSelector = "app.kubernetes.io/name=provider-operator";
  return (await listAll(client, [{ apiVersion: "apps/v1", kind: "Deployment" }], { labelSelector }))[0];
}

/** The text of the clusterctl.yaml that an operator's pods have. */
export async function mountedConfig(client: KubeClient, deployment: KubeObject): Promise<string | undefined> {
  const mount = mapsIn(managerOf(deployment).volumeMounts).find(holdsConfig);
  if (!mount) return undefined;
  const volume = mapsIn(podOf(deployment).volumes).find(({ name }) => name === mount.name);
  const [kind, source] = volume?.secret ? ["Secret", asMap(volume.secret)] : ["ConfigMap", asMap(volume?.configMap)];
  const name = asText(source.secretName ?? source.name);
  const holder = await client.get({ apiVersion: "v1", kind, name, namespace: namespaceOf(deployment) });
  if (!holder && source.optional) return undefined;
  if (!holder)
    throw new InputError(
      `cannot read the ${CONFIG_FILE} of Deployment ${nameOf(deployment)}; give it with --clusterctl-config`,
    );
  const file = asText(mount.subPath) || CONFIG_FILE;
  return dataOf(holder).get(asText(mapsIn(source.items).find(({ path }) => path === file)?.key) || file);
}

/** Where upstream's pods run, and what they are given: proxy settings, certificate authorities, a clusterctl.yaml. */
function inheritedPod(upstream: KubeObject, config: KubeObject | undefined): JsonMap {
  const { nodeSelector = {}, tolerations = [], imagePullSecrets = [], volumes } = podOf(upstream);
  const { env = [], envFrom = [], volumeMounts } = managerOf(upstream);
  const all = mapsIn(volumes).filter((volume) => getAt(volume, ["secret", "secretName"]) !== CERTIFICATE_SECRET);
  const mounts = mapsIn(volumeMounts)
    .filter((mount) => all.some(({ name }) => name === mount.name))
    .filter((mount) => !(config && holdsConfig(mount)));
  const used = all.filter((volume) => mounts.some(({ name }) => name === volume.name));
  if (config) {
    used.push({ name: nameOf(config), secret: { secretName: nameOf(config) } });
    mounts.push({ name: nameOf(config), mountPath: CONFIG_FOLDER, readOnly: true });
  }
  const containers = [withoutEmpty({ name: "manager", env, envFrom, volumeMounts: mounts })];
  return withoutEmpty({ nodeSelector, tolerations, imagePullSecrets, volumes: used, containers });
}

/** The file of `--clusterctl-config`, without the variables in it, which are this user's own. */
function configSecret(flags: MigrateFlags, namespace: string): KubeObject | undefined {
  if (flags.clusterctlConfig === DEFAULT_CLUSTERCTL_PATH) return undefined;
  const { providers = [], images = {} } = clusterctlConfigOf(flags).file;
  const stringData = { [CONFIG_FILE]: printJson({ providers, images }) };
  return {
    apiVersion: "v1",
    kind: "Secret",
    metadata: { name: "provider-operator-clusterctl", namespace },
    stringData,
  };
}

/** It goes into upstream's namespace, where the two have one Lease and so never write at once. */
export function renderSuccessor(image: string, flags: MigrateFlags, upstream: KubeObject | undefined): Successor {
  const release = renderOperator(image, flags);
  if (!upstream) return release;
  const home = namespaceOf(upstream);
  const move = (object: KubeObject): KubeObject =>
    moveToNamespace(object, home, !namespaceOf(object), nameOf(release.namespace));
  const config = configSecret(flags, home);
  const shipped = move(release.deployment);
  const { apiVersion, kind, name } = refOf(shipped);
  const identity: KubeObject = { apiVersion, kind, metadata: { name, namespace: home } };
  const inherited = setAt(identity, POD, inheritedPod(upstream, config));
  const deployment = strategicEdit(inherited)(shipped, { schema: schemaOf(shipped) }) ?? shipped;
  const others = release.objects.filter((object) => object !== release.deployment).map(move);
  return {
    namespace: { apiVersion: "v1", kind: "Namespace", metadata: { name: home } },
    deployment,
    objects: [...others, ...(config ? [config] : []), deployment],
    // A selector is applied whole, so it is the merged one that must stay.
    inherited: setAt(inherited, [...POD, "nodeSelector"], podOf(deployment).nodeSelector),
  };
}

/** The inherited fields get a second manager, so that they stay when `init --image` upgrades the operator. */
export async function installSuccessor(client: KubeClient, { objects, inherited }: Successor): Promise<void> {
  await applyObjects(client, objects);
  if (!inherited) return;
  await client.transport.request({
    method: "PATCH",
    path: resourcePath(await client.resource(refOf(inherited)), namespaceOf(inherited), nameOf(inherited)),
    query: { fieldManager: `${FIELD_MANAGER}-migrate`, force: "true" },
    contentType: "application/apply-patch+yaml",
    body: inherited,
    signal: client.signal,
  });
}
