// The operator has no environment of the user's, so what a release takes from there is kept in a Secret.
import { manifestLabel } from "../api/kinds.js";
import type { Provider, Variables } from "../api/provider.js";
import { MANAGED_BY } from "../engine/clusterctl/inventory.js";
import { FIELD_MANAGER } from "../kube/client.js";
import { asMap } from "../manifest/json.js";
import { labelOf, type KubeObject, type ObjectRef } from "../manifest/object.js";

/** The Provider's config Secret or, if it names none, the one that `init` would make for it. */
export function secretRefOf(provider: Provider): Required<ObjectRef> {
  const { name = `${manifestLabel(provider)}-variables`, namespace } = provider.spec?.configSecret ?? {};
  return { apiVersion: "v1", kind: "Secret", name, namespace: namespace || provider.metadata.namespace };
}

export function isMadeByInit(secret: KubeObject): boolean {
  return labelOf(secret, MANAGED_BY) === FIELD_MANAGER;
}

export function emptySecret({ apiVersion, kind, name, namespace }: Required<ObjectRef>): KubeObject {
  return { apiVersion, kind, metadata: { name, namespace, labels: { [MANAGED_BY]: FIELD_MANAGER } } };
}

export function withValues(secret: KubeObject, values: Variables): KubeObject {
  const encoded = [...values].map(([key, value]) => [key, Buffer.from(value).toString("base64")] as const);
  return { ...secret, data: { ...asMap(secret.data), ...Object.fromEntries(encoded) } };
}
