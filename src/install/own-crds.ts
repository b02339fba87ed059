// Helm never upgrades a CRD, and an older one drops what the operator must remember, so the operator brings its own.
import { policyCrd, providerCrd, SCHEMA_REVISION, SCHEMA_REVISION_ANNOTATION } from "../api/crd.js";
import {
  API_VERSION,
  GROUP,
  pluralOf,
  POLICY_KIND,
  POLICY_PLURAL,
  PROVIDER_KINDS,
  VERSION,
  type ProviderKind,
} from "../api/kinds.js";
import { editMetadata } from "../apply/write/metadata.js";
import { FIELD_MANAGER, KubeClient } from "../kube/client.js";
import { absentIfNotFound, ON_CONFLICT } from "../kube/errors.js";
import { mapsIn } from "../manifest/json.js";
import { annotationOf, annotationsOf, CRDS, metadataOf, refOf, type KubeObject } from "../manifest/object.js";
import { getAt, setAt } from "../manifest/path.js";
import { mapSeveral } from "../util/concurrency.js";
import { retry, waitUntil } from "../util/retry.js";

const SERVING_MS = 10_000;

/**
 * Replaces the schema of each of our CRDs that is older than this program's, creates that of ProviderPolicy if it is
 * missing, and resolves to their names. Call it only at the start, so that a GitOps tool which puts its own version back
 * is not fought.
 */
export async function upgradeOwnCrds(client: KubeClient): Promise<string[]> {
  const names = await mapSeveral([...PROVIDER_KINDS, POLICY_KIND] as const, async (kind) => {
    const ours = (): KubeObject => (kind === POLICY_KIND ? policyCrd() : providerCrd(kind));
    const plural = kind === POLICY_KIND ? POLICY_PLURAL : pluralOf(kind);
    const ref = { ...CRDS, name: `${plural}.${GROUP}` };
    const isOlder = (crd: KubeObject | undefined): crd is KubeObject =>
      crd !== undefined && Number(annotationOf(crd, SCHEMA_REVISION_ANNOTATION)) < SCHEMA_REVISION;
    const installed = await client.get(ref, { metadataOnly: true });
    if (installed ? !isOlder(installed) : kind !== POLICY_KIND) return [];
    await retry(async () => {
      const live = await client.get(ref);
      if (!live) await client.create(ours(), { metadataOnly: true });
      else if (isOlder(live)) await replaceSchema(client, live, ours());
    }, ON_CONFLICT);
    // The schema stays with whoever installs the CRD, so that their next apply meets no conflict.
    await editMetadata(client, ref, (live) => {
      const others = mapsIn(metadataOf(live).managedFields).filter(
        (one) => one.manager !== FIELD_MANAGER || one.operation === "Apply",
      );
      // An empty list would leave them as they are.
      return { managedFields: others.length > 0 ? others : [{}] };
    });
    await (kind === POLICY_KIND ? untilFound(client, kind) : untilServed(client, kind));
    return [ref.name];
  });
  return names.flat();
}

function replaceSchema(client: KubeClient, live: KubeObject, ours: KubeObject): Promise<KubeObject> {
  const path = ["spec", "versions", { name: VERSION }];
  const versions = getAt(setAt(live, path, getAt(ours, path)), ["spec", "versions"]) ?? [];
  const annotations = { ...annotationsOf(live), [SCHEMA_REVISION_ANNOTATION]: String(SCHEMA_REVISION) };
  const operations = [
    { op: "replace", path: "/spec/versions", value: versions },
    { op: "add", path: "/metadata/annotations", value: annotations },
  ];
  return client.jsonPatch(live, operations, { metadataOnly: true });
}

/** The server goes on pruning by the old schema for a moment. */
async function untilServed(client: KubeClient, kind: ProviderKind): Promise<void> {
  const [any] = (await client.page({ apiVersion: API_VERSION, kind }, { metadataOnly: true }, 1)).items;
  async function keepsPhase(provider: KubeObject): Promise<boolean> {
    const options = { subresource: "status", dryRun: true } as const;
    const result = await client
      .mergePatch(refOf(provider), { status: { phase: "Ready" } }, options)
      .catch(absentIfNotFound);
    return !result || getAt(result, ["status", "phase"]) !== undefined;
  }
  if (any)
    await waitUntil(`the new schema of ${kind} is served`, () => keepsPhase(any), {
      signal: client.signal,
      timeoutMs: SERVING_MS,
    });
}

async function untilFound(client: KubeClient, kind: string): Promise<void> {
  async function isFound(): Promise<boolean> {
    client.discovery.forget(GROUP);
    return (await client.discovery.find({ apiVersion: API_VERSION, kind })) !== undefined;
  }
  await waitUntil(`${kind} is served`, isFound, { signal: client.signal, timeoutMs: SERVING_MS });
}
