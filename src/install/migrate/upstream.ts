// What cluster-api-operator has in a cluster. It is all found from the live objects, so any run can finish another's work.
import { CLUSTERCTL_LABEL, GROUP, KINDS, pluralOf, PROVIDER_KINDS } from "../../api/kinds.js";
import type { Provider } from "../../api/provider.js";
import type { KubeClient, ListOptions } from "../../kube/client.js";
import type { KindRef } from "../../kube/discovery.js";
import { mapsIn, own, type JsonMap } from "../../manifest/json.js";
import {
  annotationOf,
  annotationsOf,
  CRD_KIND,
  CRDS,
  labelOf,
  metadataOf,
  nameOf,
  namespaceOf,
  objectKey,
  type KubeObject,
  type ObjectRef,
} from "../../manifest/object.js";
import { getAt } from "../../manifest/path.js";
import { formatSelector } from "../../manifest/selector.js";
import { refersTo } from "../../render/ownership.js";
import { mapSeveral } from "../../util/concurrency.js";

const LABEL = `${CLUSTERCTL_LABEL}/core`;
const NAME = "capi-operator";
export const CERTIFICATE_SECRET = "capi-operator-webhook-service-cert";
const RELEASE_NAME = "meta.helm.sh/release-name";
const RELEASE_NAMESPACE = "meta.helm.sh/release-namespace";
const INJECT_CA_FROM = "cert-manager.io/inject-ca-from";
const SECRETS = { apiVersion: "v1", kind: "Secret" };

const kindsOf = (table: Record<string, string[]>): KindRef[] =>
  Object.entries(table).flatMap(([apiVersion, kinds]) => kinds.map((kind) => ({ apiVersion, kind })));
const WEBHOOKS = kindsOf({
  "admissionregistration.k8s.io/v1": ["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"],
});
/** A Certificate goes before its Secret, or cert-manager would make that again. */
const PARTS = kindsOf({
  "cert-manager.io/v1": ["Certificate", "Issuer"],
  "rbac.authorization.k8s.io/v1": ["ClusterRoleBinding", "ClusterRole", "RoleBinding", "Role"],
  v1: ["Service", "ServiceAccount"],
});
const DEPLOYMENTS = kindsOf({ "apps/v1": ["Deployment"] });

export interface Upstream {
  deployments: KubeObject[];
  webhooks: KubeObject[];
  /** Helm's records of the release. With them, `helm uninstall` would delete the Providers and their Namespaces. */
  helmRecords: KubeObject[];
  /** Objects that stay, each with the merge patch that takes upstream's marks off it. */
  marked: { object: KubeObject; patch: JsonMap }[];
  /** What goes once the Providers are taken over, in order. The Deployments are last, since they lead to the rest. */
  leftovers: KubeObject[];
}

export async function listAll(
  client: KubeClient,
  kinds: readonly KindRef[],
  options: ListOptions,
): Promise<KubeObject[]> {
  const lists = await mapSeveral(kinds, async (kind) =>
    (await client.discovery.find(kind)) ? (await client.list(kind, options)).items : [],
  );
  return lists.flat();
}

const distinct = (objects: readonly KubeObject[]): KubeObject[] => [
  ...new Map(objects.map((object) => [objectKey(object), object])).values(),
];

async function getAll(client: KubeClient, refs: readonly ObjectRef[]): Promise<KubeObject[]> {
  const found = await mapSeveral(refs, (ref) => client.get(ref));
  return distinct(found.filter((object) => object !== undefined));
}

async function helmRecordsOf(client: KubeClient, parts: readonly KubeObject[]): Promise<KubeObject[]> {
  const releases = new Map(
    parts
      .map((part) => ({ name: annotationOf(part, RELEASE_NAME), namespace: annotationOf(part, RELEASE_NAMESPACE) }))
      .filter(({ name, namespace }) => name && namespace)
      .map((release) => [`${release.namespace}/${release.name}`, release]),
  );
  const records = await mapSeveral([...releases.values()], ({ name, namespace }) =>
    listAll(client, kindsOf({ v1: ["Secret", "ConfigMap"] }), {
      namespace,
      labelSelector: formatSelector({ matchLabels: { owner: "helm", name } }),
    }),
  );
  // The newest goes last, so that Helm never takes an earlier revision for the current one.
  return records.flat().sort((a, b) => Number(labelOf(a, "version")) - Number(labelOf(b, "version")));
}

/** Upstream keeps a render of each version that it ever installed, credentials included. */
async function cachesOf(client: KubeClient, provider: Provider): Promise<KubeObject[]> {
  const { name, namespace } = provider.metadata;
  const { items } = await client.list(SECRETS, { namespace, metadataOnly: true });
  const isUpstreams = (secret: KubeObject): boolean =>
    annotationOf(secret, `${GROUP}/applied-spec-hash`) !== "" ||
    mapsIn(metadataOf(secret).ownerReferences).some((owner) => refersTo(owner, provider));
  return items
    .filter((secret) => nameOf(secret).startsWith(`${KINDS[provider.kind].type}-${name}-`))
    .filter((secret) => nameOf(secret).endsWith("-cache") && isUpstreams(secret));
}

/** Helm and Argo CD delete and recreate an object that is marked as a hook. */
export function isHookAnnotation(key: string): boolean {
  return key.startsWith("helm.sh/hook");
}

function unmarking(object: KubeObject): Upstream["marked"] {
  const isCrd = object.kind === CRD_KIND;
  const keys = Object.keys(annotationsOf(object)).filter((key) =>
    isCrd ? key === INJECT_CA_FROM : isHookAnnotation(key),
  );
  const patch = {
    metadata: {
      ...(keys.length > 0 && { annotations: Object.fromEntries(keys.map((key) => [key, null])) }),
      ...(labelOf(object, LABEL) === NAME && { labels: { [LABEL]: null } }),
    },
    ...(getAt(object, ["spec", "conversion", "webhook"]) !== undefined &&
      isCrd && { spec: { conversion: { strategy: "None", webhook: null } } }),
  };
  return own(patch, "spec") || Object.keys(patch.metadata).length > 0 ? [{ object, patch }] : [];
}

/** Undefined when nothing of upstream is left. */
export async function findUpstream(client: KubeClient, providers: readonly Provider[]): Promise<Upstream | undefined> {
  const labelSelector = formatSelector({ matchLabels: { [LABEL]: NAME } });
  const [deployments = [], webhooks = [], parts = []] = await Promise.all(
    [DEPLOYMENTS, WEBHOOKS, PARTS].map((kinds) => listAll(client, kinds, { labelSelector })),
  );
  const homes = [...new Set([...deployments, ...parts].map(namespaceOf))].filter(Boolean);
  const certificates = await getAll(
    client,
    homes.map((namespace) => ({ ...SECRETS, namespace, name: CERTIFICATE_SECRET })),
  );
  const caches = distinct((await mapSeveral(providers, (provider) => cachesOf(client, provider))).flat());
  const names = [...homes, ...providers.map(({ metadata }) => metadata.namespace)];
  const staying = await getAll(client, [
    ...PROVIDER_KINDS.map((kind) => ({ ...CRDS, name: `${pluralOf(kind)}.${GROUP}` })),
    ...names.map((name) => ({ apiVersion: "v1", kind: "Namespace", name })),
    ...providers.map(({ apiVersion, kind, metadata: { name, namespace } }) => ({ apiVersion, kind, name, namespace })),
  ]);
  const upstream = {
    deployments,
    webhooks,
    helmRecords: await helmRecordsOf(client, [...deployments, ...webhooks, ...parts]),
    marked: staying.flatMap(unmarking),
    leftovers: [...caches, ...parts, ...certificates, ...deployments],
  };
  const isInCrds = upstream.marked.some(({ object }) => object.kind === CRD_KIND);
  return isInCrds || webhooks.length + upstream.leftovers.length > 0 ? upstream : undefined;
}
