// Whether the operator's own RBAC lets it carry a change out. A dry run cannot tell, since it has the caller's rights.
import { GROUP } from "../api/kinds.js";
import type { KubeClient } from "../kube/client.js";
import { hasCode } from "../kube/errors.js";
import { asMap, asText, mapsIn, type JsonMap } from "../manifest/json.js";
import {
  displayName,
  groupKindOf,
  groupOf,
  kindOf,
  labelOf,
  nameOf,
  refOf,
  type KubeObject,
} from "../manifest/object.js";
import { getAt } from "../manifest/path.js";
import { isCrd } from "../manifest/schema/schema.js";
import type { Diagnostic } from "../patch/diagnostic.js";
import { listSome } from "../util/text.js";
import type { Preview } from "./preview.js";
import { atField } from "./provider-set.js";
import { verbsDenied } from "./summary/permissions.js";
import { groupBy } from "./summary/transition.js";

const RBAC = "rbac.authorization.k8s.io/v1";
const EXTENDS_OPERATOR = `${GROUP}/aggregate-to-operator`;
const TO_INSTALL = ["get", "list", "watch", "create", "patch"];

/** The ClusterRoles that the operator has. Undefined where no operator is installed, and the commands do its work. */
export type OperatorRoles = readonly KubeObject[] | undefined;

const isClusterRole = (object: KubeObject): boolean => kindOf(object) === "ClusterRole";
const extendsOperator = (role: KubeObject): boolean => labelOf(role, EXTENDS_OPERATOR) === "true";

/** The roles that RBAC objects give the operator, which is known by the one role that gathers its extensions. */
export function operatorRolesIn(objects: readonly KubeObject[]): OperatorRoles {
  const roles = objects.filter(isClusterRole);
  const bindings = objects.filter((object) => kindOf(object) === "ClusterRoleBinding");
  const roleOf = ({ roleRef }: KubeObject): string => asText(asMap(roleRef).name);
  const subjectsOf = ({ subjects }: KubeObject): string[] =>
    mapsIn(subjects).map(({ kind, namespace, name }) => [kind, namespace, name].map(asText).join("/"));
  const gathers = (selector: JsonMap): boolean => EXTENDS_OPERATOR in asMap(selector.matchLabels);
  const gathering = roles
    .filter((role) => mapsIn(getAt(role, ["aggregationRule", "clusterRoleSelectors"])).some(gathers))
    .map(nameOf);
  const operators = bindings.filter((binding) => gathering.includes(roleOf(binding))).flatMap(subjectsOf);
  if (operators.length === 0) return undefined;
  const bound = bindings.filter((binding) => subjectsOf(binding).some((one) => operators.includes(one))).map(roleOf);
  return roles.filter((role) => bound.includes(nameOf(role)) || extendsOperator(role));
}

/** The roles in the cluster, with those that `files` add. A caller who may not read RBAC gets `assumed`. */
export async function operatorRolesOn(
  client: KubeClient,
  files: readonly KubeObject[],
  assumed: OperatorRoles,
): Promise<OperatorRoles> {
  try {
    const kinds = ["ClusterRole", "ClusterRoleBinding"];
    const lists = await Promise.all(kinds.map((kind) => client.list({ apiVersion: RBAC, kind })));
    return operatorRolesIn([...lists.flatMap(({ items }) => items), ...files]);
  } catch (error) {
    if (hasCode(error, 403)) return assumed;
    throw error;
  }
}

/** The rights that a change needs and the Provider has not needed so far. */
export function checkRights({ changes, revision }: Preview, roles: OperatorRoles): Diagnostic[] {
  if (!roles || !revision) return [];
  const created = changes.filter(({ action }) => action === "create").map(({ entry }) => groupKindOf(entry));
  const ofNewKinds = byKind(revision.objects).filter((objects) => {
    const groupKind = groupKindOf(refOf(objects[0]));
    return created.filter((one) => one === groupKind).length === objects.length;
  });
  return [...checkKinds(ofNewKinds.flat(), revision.objects, roles), ...checkMigrations(changes, roles)];
}

/** A CRD that drops a stored version has its objects rewritten, which the shipped roles allow in Cluster API's groups only. */
function checkMigrations(changes: Preview["changes"], roles: readonly KubeObject[]): Diagnostic[] {
  const groupIn = (crd: KubeObject): string => asText(getAt(crd, ["spec", "group"]));
  const isDenied = (crd: KubeObject): boolean =>
    verbsDenied(roles, groupIn(crd), asText(getAt(crd, ["spec", "names", "plural"])), ["list", "patch"]).length > 0;
  const migrated = changes.filter(({ migrateFrom }) => migrateFrom?.length).map(({ object }) => object);
  return groupBy(migrated.filter(isDenied), groupIn).map((crds) => {
    const detail = `the operator's RBAC does not let it rewrite the stored objects of ${listSome(crds.map(nameOf), 3)}; add ${groupIn(crds[0])} to the chart's rbac.migrationGroups, or grant that permission with a ClusterRole labelled ${EXTENDS_OPERATOR}: "true"`;
    return atField(["spec"], "warning", "missing-right", detail);
  });
}

/** Warns of each kind among `objects` that the roles do not cover. `rendered` holds the CRDs that may name its plural. */
export function checkKinds(
  objects: readonly KubeObject[],
  rendered: readonly KubeObject[],
  roles: OperatorRoles,
): Diagnostic[] {
  if (!roles) return [];
  return byKind(objects).flatMap((ofKind) => {
    const [group, plural] = [groupOf(ofKind[0]), pluralOf(ofKind[0], rendered)];
    const verbs = verbsDenied(roles, group, plural, TO_INSTALL);
    if (verbs.length === 0) return [];
    const resource = group ? `${plural}.${group}` : plural;
    const detail =
      `the operator's RBAC lacks ${verbs.join(", ")} on ${resource}, for ${listSome(ofKind.map(displayName), 3)}; ` +
      `grant that permission with a ClusterRole labelled ${EXTENDS_OPERATOR}: "true", or with the chart's rbac.extraRules`;
    return [atField(["spec"], "warning", "missing-right", detail)];
  });
}

function byKind(objects: readonly KubeObject[]): [KubeObject, ...KubeObject[]][] {
  return groupBy(objects, (object) => groupKindOf(refOf(object)));
}

/** Without its CRD at hand, a kind's plural follows the English rule that Kubernetes' own tools use. */
function pluralOf(object: KubeObject, rendered: readonly KubeObject[]): string {
  const kind = kindOf(object);
  const crd = rendered
    .filter(isCrd)
    .find((one) => getAt(one, ["spec", "group"]) === groupOf(object) && getAt(one, ["spec", "names", "kind"]) === kind);
  if (crd) return asText(getAt(crd, ["spec", "names", "plural"]));
  const singular = kind.toLowerCase();
  if (singular === "endpoints") return singular;
  return /(?:s|x|ch|sh)$/.test(singular) ? `${singular}es` : `${singular.replace(/(?<=[^aeiou])y$/, "ie")}s`;
}
