// A finalizer cannot take a deletion back, so a provider that is in use has an admission policy that refuses it.
// Each Provider has its own, so that shards and commands never write to the same object.
import { GROUP, KINDS, pluralOf } from "../../api/kinds.js";
import { asJson, providerKey, providerTitle, type Provider } from "../../api/provider.js";
import type { KubeClient } from "../../kube/client.js";
import { resourcePath } from "../../kube/discovery.js";
import { hasCode, ON_CONFLICT } from "../../kube/errors.js";
import { asMap, equal, type JsonMap } from "../../manifest/json.js";
import { annotationOf, CRDS, metadataOf, refOf, uidOf, type KubeObject } from "../../manifest/object.js";
import { rollsOut } from "../../manifest/workload.js";
import { mapSeveral } from "../../util/concurrency.js";
import { shortHash } from "../../util/hash.js";
import { holdsInTime, retry } from "../../util/retry.js";
import type { ProviderIndex } from "../provider-index.js";
import { CLUSTER_CRD, describeUse, findAny, plainReader, usageOf } from "./usage.js";

const API_VERSION = "admissionregistration.k8s.io/v1";
const POLICIES = { apiVersion: API_VERSION, kind: "ValidatingAdmissionPolicy" };
const BINDINGS = { apiVersion: API_VERSION, kind: "ValidatingAdmissionPolicyBinding" };
export const POLICY_KINDS = [POLICIES, BINDINGS];
/** As a label it selects our policies and bindings. As an annotation it holds the key of their Provider. */
export const PROTECTS = `${GROUP}/protects`;
/** A policy may never refuse: the deletion of its Namespace may be under way, or the server may not run policies. */
const LONGEST_TAKE_UP_MS = 5000;

/** Under the default, and only then, a provider's use decides whether it may be deleted. */
export function isDeletedOnlyIfUnused({ spec }: Provider): boolean {
  return (spec?.deletionPolicy ?? "DeleteIfUnused") === "DeleteIfUnused";
}

/** Kubernetes has these policies from 1.30 on. */
export async function servesPolicies(client: KubeClient): Promise<boolean> {
  return (await client.waitFor(client.discovery.recall(POLICIES))) !== undefined;
}

/** The key of the Provider, if this is one of our policies or bindings. */
export const protectedBy = (object: KubeObject): string => annotationOf(object, PROTECTS);

function policyName(key: string): string {
  const [kind = "", , name = ""] = key.toLowerCase().split("/");
  return `provider-operator-${kind}-${name.replaceAll(".", "-").slice(0, 100)}-${shortHash(key).slice(0, 8)}`;
}

/** Whether the server refused a request because of this Provider's policy. */
export function isRefusedByPolicy(error: unknown, provider: Provider): boolean {
  return hasCode(error, 403) && error.message.includes(policyName(providerKey(provider)));
}

export const crdNameOf = ({ kind }: Provider): string => `${pluralOf(kind)}.${GROUP}`;

function specOf(provider: Provider, use: string): JsonMap {
  const { kind, metadata, status } = provider;
  const workloads = status?.inventory?.filter(({ apiVersion, kind }) => rollsOut({ apiVersion, kind })) ?? [];
  const namespaces = [...new Set([metadata.namespace, ...workloads.flatMap(({ namespace }) => namespace ?? [])])];
  // A JSON string, or a list of them, is a CEL literal too.
  const literal = JSON.stringify;
  // A rule with resourceNames would let deletecollection through, so the names are matched on oldObject.
  const isProtected = [
    `request.resource.resource == 'namespaces' ? oldObject.metadata.name in ${literal(namespaces.sort())}`,
    `request.resource.resource == 'customresourcedefinitions' ? oldObject.metadata.name == ${literal(crdNameOf(provider))}`,
    `oldObject.metadata.name == ${literal(metadata.name)} && request.namespace == ${literal(metadata.namespace)}`,
  ].join(" : ");
  const isAllowed = [
    // Read from the Provider itself, so that insisting takes effect at once, and needs no operator.
    "dyn(oldObject).?spec.?deletionPolicy.orValue('') in ['Delete', 'Orphan']",
    // A deletion that is under way must be able to end, or its Namespace would be Terminating for ever.
    "has(oldObject.metadata.deletionTimestamp)",
    "(namespaceObject != null && has(namespaceObject.metadata.deletionTimestamp))",
  ].join(" || ");
  const command = `provider-operator delete ${KINDS[kind].type}/${metadata.name} --force`;
  const message =
    `${providerTitle(provider)} is ${use}, and this would take the provider away. ` +
    `To insist, set its spec.deletionPolicy to Delete (or to Orphan, which leaves it running), or run: ${command}`;
  const rule = (group: string, resource: string): JsonMap => ({
    operations: ["DELETE"],
    apiGroups: [group],
    apiVersions: ["*"],
    resources: [resource],
    scope: "*",
  });
  const resourceRules = [
    rule(GROUP, pluralOf(kind)),
    rule("", "namespaces"),
    rule("apiextensions.k8s.io", "customresourcedefinitions"),
  ];
  // The server's defaults are written out, so that a stored policy can be compared with this one.
  return {
    failurePolicy: "Fail",
    matchConstraints: { matchPolicy: "Equivalent", namespaceSelector: {}, objectSelector: {}, resourceRules },
    matchConditions: [{ name: "protected", expression: isProtected }],
    validations: [{ expression: isAllowed, reason: "Forbidden", message }],
  };
}

/** Makes the cluster refuse the deletion. `use` completes "the provider is". It writes only what differs. */
export async function protect(client: KubeClient, provider: Provider, use: string): Promise<void> {
  const [key, crdName] = [providerKey(provider), crdNameOf(provider)];
  const name = policyName(key);
  const crd = await client.get({ ...CRDS, name: crdName }, { metadataOnly: true });
  if (!crd) return;
  const metadata = {
    name,
    labels: { [PROTECTS]: provider.kind },
    annotations: { [PROTECTS]: key },
    // Should the CRD go while no operator runs, the garbage collector takes the policy away.
    ownerReferences: [{ ...CRDS, name: crdName, uid: uidOf(crd) }],
  };
  const objects = [
    { ...POLICIES, metadata, spec: specOf(provider, use) },
    { ...BINDINGS, metadata, spec: { policyName: name, validationActions: ["Deny"] } },
  ];
  for (const object of objects) {
    const live = await client.get(refOf(object));
    const { resourceVersion, ownerReferences } = metadataOf(live ?? {});
    if (equal(asMap(live?.spec), object.spec) && equal(ownerReferences, metadata.ownerReferences)) continue;
    // An update, since an apply would keep what somebody has added to narrow the policy.
    await (resourceVersion
      ? client.update({ ...object, metadata: { ...metadata, resourceVersion } })
      : client.create(object));
  }
}

/** The API server takes up a new policy about a second late. A dry run of the deletion shows when it has. */
async function untilEnforced(client: KubeClient, provider: Provider): Promise<void> {
  const ref = refOf(asJson(provider));
  const path = resourcePath(await client.resource(ref), ref.namespace, ref.name);
  // This must have no body: the server would read its options from there, and ignore the query's dryRun.
  const request = { method: "DELETE", path, query: { dryRun: "All" }, signal: client.signal } as const;
  const isRefused = (): Promise<boolean> =>
    client.transport.request(request).then(
      () => false,
      () => true,
    );
  await holdsInTime(isRefused, { timeoutMs: LONGEST_TAKE_UP_MS, signal: client.signal });
}

/** Takes away the policy of the Provider with this key, if it has one. */
export async function unprotect(client: KubeClient, key: string): Promise<void> {
  if (!(await servesPolicies(client))) return;
  for (const kind of [BINDINGS, POLICIES]) {
    const live = await client.get({ ...kind, name: policyName(key) }, { metadataOnly: true });
    if (live) await client.delete(live);
  }
}

/** The keys of the Providers that have a policy, or a part of one. */
export async function listProtected(client: KubeClient): Promise<Set<string>> {
  const options = { labelSelector: PROTECTS, metadataOnly: true };
  const lists = await Promise.all(POLICY_KINDS.map((kind) => client.list(kind, options)));
  return new Set(lists.flatMap(({ items }) => items.map(protectedBy)).filter(Boolean));
}

/**
 * For a command, where no operator runs: gives each Provider that is in use its policy, and takes the others away.
 * It returns once the new policies are in force. `unused` holds the keys of Providers that are known not to be in use.
 */
export async function refreshPolicies(
  client: KubeClient,
  providers: ProviderIndex,
  unused: readonly string[] = [],
): Promise<void> {
  if (!(await servesPolicies(client))) return;
  const reader = plainReader(client, providers);
  const asked = providers.all().filter((one) => isDeletedOnlyIfUnused(one) && !unused.includes(providerKey(one)));
  const [stale, cluster] = await Promise.all([listProtected(client), asked[0] && findAny(reader, CLUSTER_CRD)]);
  const added: Provider[] = [];
  await mapSeveral(asked, async (provider) => {
    const usage = await usageOf(reader, provider, cluster);
    const use = describeUse(usage);
    if (use && !stale.has(providerKey(provider))) added.push(provider);
    if (use || usage.failed.length > 0) stale.delete(providerKey(provider));
    if (use) await retry(() => protect(client, provider, use), ON_CONFLICT);
  });
  await mapSeveral([...stale], (key) => unprotect(client, key));
  await mapSeveral(added, (provider) => untilEnforced(client, provider));
}
