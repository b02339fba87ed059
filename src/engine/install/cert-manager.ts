import type { ImageOverrides } from "../../api/images.js";
import { CLUSTERCTL_LABEL, GROUP } from "../../api/kinds.js";
import type { KubeClient } from "../../kube/client.js";
import { ApiError, UnknownKindError } from "../../kube/errors.js";
import { unreachableWebhook } from "../../kube/server-wording.js";
import {
  annotationsOf,
  CRD_KIND,
  groupOf,
  labelOf,
  labelsOf,
  metadataOf,
  parseManifests,
  refOf,
  type KubeObject,
} from "../../manifest/object.js";
import { History } from "../../patch/history.js";
import { checkIdentity } from "../../render/components.js";
import { CLUSTERCTL_IMAGES, overrideImages } from "../../render/image-overrides.js";
import { InputError } from "../../util/errors.js";
import { applyObjects } from "./apply-objects.js";

export const CERT_MANAGER = "cert-manager";

const API_GROUP = "cert-manager.io";
const CERTIFICATE_CRD = { apiVersion: "apiextensions.k8s.io/v1", kind: CRD_KIND, name: `certificates.${API_GROUP}` };
/** On cert-manager's namespace until its last object is written. It tells half an install from somebody else's. */
const INSTALLING = `${GROUP}/installing-cert-manager`;

export type CertManagerState = { state: "absent" | "present" } | { state: "interrupted"; version: string };

export function usesCertManager(objects: readonly KubeObject[]): boolean {
  return objects.some((object) => groupOf(object) === API_GROUP);
}

export async function findCertManager(client: KubeClient): Promise<CertManagerState> {
  const [{ items }, crd] = await Promise.all([
    client.list({ apiVersion: "v1", kind: "Namespace" }, { labelSelector: INSTALLING }),
    client.get(CERTIFICATE_CRD, { metadataOnly: true }),
  ]);
  if (items[0]) return { state: "interrupted", version: labelOf(items[0], INSTALLING) };
  return { state: crd ? "present" : "absent" };
}

export interface CertManagerRelease {
  version: string;
  namespace: KubeObject;
  objects: KubeObject[];
}

/** Marks the objects as clusterctl does, so that `clusterctl upgrade` can look after them. */
export function renderCertManager(text: string, version: string, images: ImageOverrides): CertManagerRelease {
  const all = parseManifests(text).map((object) => {
    const labels = { ...labelsOf(object), [CLUSTERCTL_LABEL]: "", [`${CLUSTERCTL_LABEL}/core`]: CERT_MANAGER };
    const annotations = { ...annotationsOf(object), [`${CERT_MANAGER}.${CLUSTERCTL_LABEL}/version`]: version };
    const marked = { ...checkIdentity(object), metadata: { ...metadataOf(object), labels, annotations } };
    const history = new History(marked, { type: "operator", title: CERT_MANAGER });
    overrideImages(history, { images, label: CERT_MANAGER, origin: CLUSTERCTL_IMAGES });
    return history.current;
  });
  const namespace = all.find(({ kind }) => kind === "Namespace");
  const hasCrd = all.some((object) => refOf(object).name === CERTIFICATE_CRD.name);
  if (!namespace || !hasCrd) throw new InputError(`it must hold a Namespace and the CRD ${CERTIFICATE_CRD.name}`);
  return { version, namespace, objects: all.filter((object) => object !== namespace) };
}

/** Its namespace must exist. */
export async function installCertManager(
  client: KubeClient,
  { version, namespace, objects }: CertManagerRelease,
): Promise<void> {
  const mark = (value: string | null): Promise<KubeObject> =>
    client.mergePatch(refOf(namespace), { metadata: { labels: { [INSTALLING]: value } } });
  await mark(version);
  await applyObjects(client, objects);
  await mark(null);
}

/** Why cert-manager would not take a provider's objects yet. Its pods are ready before its webhook is trusted. */
export async function whyCertManagerRefuses(client: KubeClient): Promise<string | undefined> {
  const metadata = { generateName: "probe-", namespace: "default" };
  const issuer = { apiVersion: `${API_GROUP}/v1`, kind: "Issuer", metadata, spec: { selfSigned: {} } };
  try {
    await client.create(issuer, { dryRun: true });
  } catch (error) {
    if (error instanceof UnknownKindError) return error.message;
    if (!(error instanceof ApiError)) throw error;
    // Any other refusal, such as a policy's, is about this Issuer and says nothing of a provider's.
    if (unreachableWebhook(error)) return error.message;
  }
  return undefined;
}
