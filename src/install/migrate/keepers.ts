// Who else has a say over upstream. Its chart's hooks delete and recreate the Providers, so it must not be installed again.
import { gunzipSync } from "node:zlib";
import type { KubeClient } from "../../kube/client.js";
import { parseJson } from "../../manifest/json-text.js";
import { asList, asText, mapsIn } from "../../manifest/json.js";
import { displayName, labelOf, nameOf, namespaceOf, type KubeObject } from "../../manifest/object.js";
import { getAt } from "../../manifest/path.js";
import { dataOf } from "../../source/config-data.js";
import { listAll, type Upstream } from "./upstream.js";

const FLUX = { HelmRelease: "helm.toolkit.fluxcd.io", Kustomization: "kustomize.toolkit.fluxcd.io" };
const APPLICATIONS = { apiVersion: "argoproj.io/v1alpha1", kind: "Application" };

/** A GitOps object that applies upstream. */
export interface Keeper {
  title: string;
  /** Whether it would bring upstream back by itself. */
  isActive: boolean;
  /** How to stop it. */
  pause: string;
  /** How to be rid of it, without its deleting what it applied. */
  removal: string;
}

const titleOf = (object: KubeObject): string => `${displayName(object)} in ${namespaceOf(object)}`;

async function fluxKeepers(client: KubeClient, deployment: KubeObject): Promise<Keeper[]> {
  const keepers: Keeper[] = [];
  for (const [kind, group] of Object.entries(FLUX)) {
    const [name, namespace] = [labelOf(deployment, `${group}/name`), labelOf(deployment, `${group}/namespace`)];
    const resource = name && (await client.discovery.findAtAnyVersion({ apiVersion: `${group}/v1`, kind }));
    const object = resource && (await client.get({ apiVersion: resource.apiVersion, kind, name, namespace }));
    if (!object) continue;
    const isActive = getAt(object, ["spec", "suspend"]) !== true;
    keepers.push({ title: titleOf(object), isActive, pause: "suspend it", removal: "delete it while it is suspended" });
  }
  return keepers;
}

function argoKeepers(applications: readonly KubeObject[], deployment: KubeObject): Keeper[] {
  const isIt = ({ kind, name, namespace }: KubeObject): boolean =>
    kind === deployment.kind && name === nameOf(deployment) && namespace === namespaceOf(deployment);
  return applications
    .filter((application) => mapsIn(getAt(application, ["status", "resources"])).some(isIt))
    .map((application) => {
      const automated = getAt(application, ["spec", "syncPolicy", "automated"]);
      return {
        title: titleOf(application),
        isActive: Boolean(automated) && getAt(automated, ["enabled"]) !== false,
        pause: "turn its automated sync off",
        removal: "delete it with `argocd app delete --cascade=false`",
      };
    });
}

export async function findKeepers(client: KubeClient, { deployments }: Upstream): Promise<Keeper[]> {
  const applications = deployments.length > 0 ? await listAll(client, [APPLICATIONS], {}) : [];
  const ofFlux = await Promise.all(deployments.map((deployment) => fluxKeepers(client, deployment)));
  return [...ofFlux.flat(), ...deployments.flatMap((deployment) => argoKeepers(applications, deployment))];
}

/** The name of the release's chart, if upstream is only one of the charts in it. */
export function umbrellaChartOf({ helmRecords }: Upstream): string | undefined {
  const record = helmRecords.at(-1);
  const packed = Buffer.from((record && dataOf(record).get("release")) ?? "", "base64");
  if (packed[0] !== 0x1f) return undefined;
  const chart = getAt(parseJson(gunzipSync(packed).toString()), ["chart", "metadata"]);
  const name = asText(getAt(chart, ["name"]));
  return name !== "cluster-api-operator" && asList(getAt(chart, ["dependencies"])).length > 0 ? name : undefined;
}
