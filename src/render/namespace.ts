import { InputError } from "../util/errors.js";
import { asList, asText, isMap, own, type Json } from "../manifest/json.js";
import {
  annotationOf,
  displayName,
  groupKindOf,
  kindOf,
  namespaceOf,
  refOf,
  type KubeObject,
} from "../manifest/object.js";
import { getAt, setAt, updateAt, type Path } from "../manifest/path.js";
import { builtin, definedKind, isCrd } from "../manifest/schema/schema.js";

const KEEP_NAMESPACE = "operator.cluster.x-k8s.io/keep-namespace";
const INJECT_CA_FROM = "cert-manager.io/inject-ca-from";

// clusterctl leaves these alone. Each may point outside the release, so it moves only if it names the release's namespace.
const INJECTIONS = [INJECT_CA_FROM, `${INJECT_CA_FROM}-secret`, "runtime.cluster.x-k8s.io/inject-ca-from-secret"].map(
  (key): Path => ["metadata", "annotations", key],
);
const NAMESPACE_FIELDS: Record<string, Path[]> = {
  ExtensionConfig: [["spec", "clientConfig", "service", "namespace"]],
  APIService: [["spec", "service", "namespace"]],
  ValidatingAdmissionPolicyBinding: [["spec", "paramRef", "namespace"]],
  MutatingAdmissionPolicyBinding: [["spec", "paramRef", "namespace"]],
};

/** Cluster-scoped kinds that are neither built in nor defined by the releases that ship them. */
const FOREIGN_CLUSTER_KINDS = [
  "cert-manager.io/ClusterIssuer",
  "runtime.cluster.x-k8s.io/ExtensionConfig",
  "policy/PodSecurityPolicy",
];

/** `discovered` holds the `<group>/<kind>` of other kinds that the cluster serves without a namespace. */
export function clusterScopeTest(
  objects: readonly KubeObject[],
  discovered: readonly string[],
): (object: KubeObject) => boolean {
  const defined = objects
    .filter((object) => isCrd(object) && getAt(object, ["spec", "scope"]) === "Cluster")
    .map(definedKind);
  const kinds = new Set([...builtin().clusterScoped, ...FOREIGN_CLUSTER_KINDS, ...defined, ...discovered]);
  return (object) => kinds.has(groupKindOf(refOf(object)));
}

function updateEach(object: KubeObject, path: Path, update: (item: Json) => Json): KubeObject {
  return updateAt(object, path, (list) => (Array.isArray(list) ? asList(list).map(update) : list));
}

/** Moves an object, and the references that it holds to its old namespace. */
export function moveToNamespace(
  object: KubeObject,
  namespace: string,
  isClusterScoped: boolean,
  oldNamespace: string,
): KubeObject {
  if (annotationOf(object, KEEP_NAMESPACE) === "true" && (isClusterScoped || namespaceOf(object))) return object;
  const placed = isClusterScoped ? object : setAt(object, ["metadata", "namespace"], namespace);
  const moved = [...INJECTIONS, ...(own(NAMESPACE_FIELDS, kindOf(object)) ?? [])].reduce(
    (result, path) =>
      updateAt(result, path, (value) => {
        const [first, ...rest] = asText(value).split("/");
        return first && first === oldNamespace ? [namespace, ...rest].join("/") : value;
      }),
    placed,
  );
  const moveService = <T extends Json>(holder: T, path: Path): T =>
    updateAt(holder, [...path, "service"], (service) => (isMap(service) ? { ...service, namespace } : service));
  switch (kindOf(object)) {
    case "RoleBinding":
    case "ClusterRoleBinding":
      return updateEach(moved, ["subjects"], (subject) =>
        isMap(subject) && subject.namespace ? { ...subject, namespace } : subject,
      );
    case "MutatingWebhookConfiguration":
    case "ValidatingWebhookConfiguration":
      return moveInjection(
        updateEach(moved, ["webhooks"], (hook) => moveService(hook, ["clientConfig"])),
        namespace,
      );
    case "CustomResourceDefinition": {
      const config =
        object.apiVersion === "apiextensions.k8s.io/v1beta1" ? ["webhookClientConfig"] : ["webhook", "clientConfig"];
      return moveInjection(moveService(moved, ["spec", "conversion", ...config]), namespace);
    }
    case "Certificate":
      return updateEach(moved, ["spec", "dnsNames"], (name) =>
        typeof name === "string" ? name.replace(`.${namespaceOf(object)}.`, () => `.${namespace}.`) : name,
      );
    default:
      return moved;
  }
}

function moveInjection(object: KubeObject, namespace: string): KubeObject {
  return updateAt(object, ["metadata", "annotations", INJECT_CA_FROM], (reference) => {
    if (reference === undefined) return undefined;
    const parts = asText(reference).split("/");
    if (parts.length !== 2)
      throw new InputError(`${displayName(object)}: annotation ${INJECT_CA_FROM} must be namespace/name`);
    return `${namespace}/${parts[1]}`;
  });
}
