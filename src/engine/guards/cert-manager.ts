// What the cluster has of cert-manager, whoever installed it.
import { ProviderError } from "../../api/errors.js";
import { CERT_MANAGER, CLUSTERCTL_LABEL, isCertManager } from "../../api/kinds.js";
import { conditionOf, providerTitle, type Provider } from "../../api/provider.js";
import type { KubeClient } from "../../kube/client.js";
import { ApiError, UnknownKindError } from "../../kube/errors.js";
import { isMissingPermission } from "../../kube/server-wording.js";
import { annotationOf, CRDS, displayName, groupOf, labelOf, labelsOf, type KubeObject } from "../../manifest/object.js";
import { parseVersion } from "../../util/version.js";
import { MANAGED_BY } from "../clusterctl/inventory.js";
import type { ProviderIndex } from "../provider-index.js";
import { isReady, isStuck } from "../status/conditions.js";

export const CERT_MANAGER_PROVIDER = { kind: "AddonProvider", metadata: { name: CERT_MANAGER } } as const;

const API_GROUP = "cert-manager.io";
export const CERTIFICATE_CRD = { ...CRDS, name: `certificates.${API_GROUP}` };
const DEPLOYMENTS = { apiVersion: "apps/v1", kind: "Deployment" };
const CONTROLLER = { ...DEPLOYMENTS, namespace: CERT_MANAGER, name: CERT_MANAGER };
/** No watch shows when the API server begins to trust the webhook. */
const RECHECK_MS = 1000;

export function usesCertManager(objects: readonly KubeObject[]): boolean {
  return objects.some((object) => groupOf(object) === API_GROUP);
}

/** A chart that a GitOps tool renders has only the label. So may a release file, which we and clusterctl label further. */
function isManagedByHelm(object: KubeObject): boolean {
  const hasLabel = labelOf(object, MANAGED_BY) === "Helm" && !(CLUSTERCTL_LABEL in labelsOf(object));
  return hasLabel || annotationOf(object, "meta.helm.sh/release-name") !== "";
}

/** The Deployments of cert-manager's controller: where its release puts one, and wherever a chart has. */
export async function controllersOf(client: KubeClient): Promise<KubeObject[]> {
  const labelSelector = `app.kubernetes.io/name=${CERT_MANAGER}`;
  const [usual, { items }] = await Promise.all([
    client.get(CONTROLLER, { metadataOnly: true }),
    client.list(DEPLOYMENTS, { labelSelector, metadataOnly: true }),
  ]);
  return usual ? [usual, ...items] : items;
}

/** The version of a cert-manager that a Provider is about to adopt. Refuses one that Helm manages, in any namespace. */
export async function versionToAdopt(client: KubeClient, provider: Provider): Promise<string | undefined> {
  const unlessForbidden = (error: unknown): undefined => {
    if (!isMissingPermission(error)) throw error;
  };
  const [controllers = [], crd] = await Promise.all([
    controllersOf(client).catch(unlessForbidden),
    client.get(CERTIFICATE_CRD, { metadataOnly: true }).catch(unlessForbidden),
  ]);
  const helms = [...controllers, crd].find((one) => one && isManagedByHelm(one));
  if (helms)
    throw new ProviderError(
      "OwnedByAnotherProvider",
      `Helm manages this cluster's cert-manager, as the metadata of ${displayName(helms)} says, so it is not taken over; ` +
        "delete this Provider, and the others will use that cert-manager",
    );
  const [controller] = controllers;
  // What our own first install has written may never have run.
  if (!controller || provider.status?.history) return undefined;
  const versions = [
    annotationOf(controller, `${CERT_MANAGER}.${CLUSTERCTL_LABEL}/version`),
    labelOf(controller, "app.kubernetes.io/version"),
  ];
  return versions.find(parseVersion);
}

/** Whether this is the API server's message for a call to cert-manager's webhook that failed. */
export function isWebhookDown(message: string): boolean {
  return message.includes(`failed calling webhook "webhook.${API_GROUP}"`);
}

export function waitingForCertManager(message: string): ProviderError {
  return new ProviderError("WaitingForCertManager", message, { recovery: "wait", retryAfterMs: RECHECK_MS });
}

export const NO_ANSWER = "cert-manager's webhook does not answer yet";

/** Why cert-manager would not take a provider's objects yet. Its pods are ready before its webhook is trusted. */
export async function whyCertManagerRefuses(client: KubeClient, namespace = "default"): Promise<string | undefined> {
  const metadata = { generateName: "probe-", namespace };
  const issuer = { apiVersion: `${API_GROUP}/v1`, kind: "Issuer", metadata, spec: { selfSigned: {} } };
  try {
    await client.create(issuer, { dryRun: true });
  } catch (error) {
    if (error instanceof UnknownKindError) return error.message;
    if (!(error instanceof ApiError)) throw error;
    // Any other refusal, such as a policy's, is about this Issuer and says nothing of a provider's.
    if (isWebhookDown(error.message)) return error.message;
  }
  return undefined;
}

/**
 * Holds a first install while cert-manager starts, since a pod that lacks its certificate backs off for up to minutes.
 * Once a plan has met a silent webhook, one request says whether another plan is worth its cost.
 */
export async function checkCertManagerStarted(
  client: KubeClient,
  provider: Provider,
  objects: readonly KubeObject[],
  providers: ProviderIndex,
): Promise<void> {
  if (provider.status?.installedVersion || isCertManager(provider) || !usesCertManager(objects)) return;
  const ours = providers.incumbent(CERT_MANAGER_PROVIDER);
  if (ours?.status?.inventory && !isReady(ours) && !isStuck(ours))
    throw waitingForCertManager(`waiting for ${providerTitle(ours)} to be Ready`);
  if (conditionOf(provider, "Ready")?.reason !== "WaitingForCertManager") return;
  const refusal = await whyCertManagerRefuses(client, provider.metadata.namespace);
  if (refusal && isWebhookDown(refusal)) throw waitingForCertManager(`${NO_ANSWER}: ${refusal}`);
}
