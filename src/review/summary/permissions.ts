import { printJson } from "../../manifest/json-text.js";
import { asList, asMap, asText, mapsIn, type Json } from "../../manifest/json.js";
import { displayName, groupOf, labelsOf, type KubeObject } from "../../manifest/object.js";
import { getAt } from "../../manifest/path.js";
import { groupBy, notIn, type Transition } from "./transition.js";

type Direction = "gained" | "lost";

/** Verbs that a role gains or loses on resources of one API group. */
export interface RuleChange {
  role: string;
  change: Direction;
  verbs: string[];
  /** Such as `secrets` or `machines.cluster.x-k8s.io/status`, a URL, or `configmaps[name]` for a single object. */
  resources: string[];
}

/** A role that is given to a subject or taken from it, by a binding or by aggregation into other roles. */
export interface GrantChange {
  /** The binding or aggregated role that says so. */
  object: string;
  change: Direction;
  subject: string;
  role: string;
}

/** One verb on one resource. A URL has no group. */
interface Permission {
  verb: string;
  group?: string;
  resource: string;
  name?: string;
}

const isRbac = ({ object }: Transition): boolean => groupOf(object) === "rbac.authorization.k8s.io";
const textsIn = (list: Json | undefined): string[] => asList(list).map(asText);

/** Compares what the rules allow, so rules that are only reordered, split or joined change nothing. */
export function ruleChangesOf(transitions: readonly Transition[]): RuleChange[] {
  return transitions.filter(isRbac).flatMap(({ object, before, after }) => {
    // The cluster fills in the rules of an aggregated role from other roles, which are listed themselves.
    if (object.aggregationRule) return [];
    const [old, current] = [permissionsOf(before), permissionsOf(after)];
    const role = displayName(object);
    return [
      ...condense(beyond(current, old)).map((rule) => ({ role, change: "gained" as const, ...rule })),
      ...condense(beyond(old, current)).map((rule) => ({ role, change: "lost" as const, ...rule })),
    ];
  });
}

/** Of the verbs, those that none of the roles allows on every object of the resource. */
export function verbsDenied(roles: readonly KubeObject[], group: string, resource: string, verbs: string[]): string[] {
  const needed = verbs.map((verb) => ({ verb, group, resource }));
  return beyond(needed, roles.flatMap(permissionsOf)).map(({ verb }) => verb);
}

function permissionsOf(role: KubeObject | undefined): Permission[] {
  return mapsIn(role?.rules).flatMap(({ verbs, apiGroups, resources, resourceNames, nonResourceURLs }) => {
    const names = asList(resourceNames).length > 0 ? textsIn(resourceNames) : [undefined];
    const targets = textsIn(apiGroups).flatMap((group) =>
      textsIn(resources).flatMap((resource) => names.map((name) => ({ group, resource, name }))),
    );
    const urls = textsIn(nonResourceURLs).map((resource) => ({ resource }));
    return [...targets, ...urls].flatMap((target) => textsIn(verbs).map((verb) => ({ ...target, verb })));
  });
}

function beyond(permissions: readonly Permission[], others: readonly Permission[]): Permission[] {
  return permissions.filter((permission) => !others.some((other) => covers(other, permission)));
}

/** As the API server's RBAC authorizer reads wildcards. */
function covers(wide: Permission, narrow: Permission): boolean {
  if (wide.verb !== "*" && wide.verb !== narrow.verb) return false;
  if (wide.group === undefined || narrow.group === undefined) {
    const isUnderPrefix = wide.resource.endsWith("*") && narrow.resource.startsWith(wide.resource.slice(0, -1));
    return wide.group === narrow.group && (wide.resource === narrow.resource || isUnderPrefix);
  }
  const resources = ["*", narrow.resource, narrow.resource.replace(/^[^/]*(?=\/)/, "*")];
  return (
    ["*", narrow.group].includes(wide.group) &&
    resources.includes(wide.resource) &&
    [undefined, narrow.name].includes(wide.name)
  );
}

/** Joins the resources that have the same verbs. */
function condense(permissions: readonly Permission[]): Pick<RuleChange, "verbs" | "resources">[] {
  const perResource = groupBy(permissions, resourceName).map((group) => ({
    resource: resourceName(group[0]),
    verbs: [...new Set(group.map(({ verb }) => verb))].sort(),
  }));
  return groupBy(perResource, ({ verbs }) => verbs.join()).map((group) => ({
    verbs: group[0].verbs,
    resources: group.map(({ resource }) => resource),
  }));
}

/** As `kubectl describe role` writes it. */
function resourceName({ group, resource, name }: Permission): string {
  const qualified = group ? resource.replace(/^[^/]*/, (plural) => `${plural}.${group}`) : resource;
  return name === undefined ? qualified : `${qualified}[${name}]`;
}

export function grantChangesOf(transitions: readonly Transition[]): GrantChange[] {
  return transitions.filter(isRbac).flatMap(({ object, before, after }) => {
    const [old, current] = [grantsOf(before), grantsOf(after)];
    const changes = (change: Direction, from: Grants, others: Grants): GrantChange[] =>
      notIn([...from.keys()], [...others.keys()])
        .flatMap((key) => from.get(key) ?? [])
        .map((grant) => ({ object: displayName(object), change, ...grant }));
    return [...changes("gained", current, old), ...changes("lost", old, current)];
  });
}

type Grants = Map<string, Pick<GrantChange, "subject" | "role">>;

function grantsOf(object: KubeObject | undefined): Grants {
  if (!object) return new Map();
  const { kind, name } = asMap(object.roleRef);
  const bound = mapsIn(object.subjects).map((subject) => ({
    subject: `${asText(subject.kind)} ${[subject.namespace, subject.name].map(asText).filter(Boolean).join("/")}`,
    role: `${asText(kind)}/${asText(name)}`,
  }));
  const selecting = asList(getAt(object, ["aggregationRule", "clusterRoleSelectors"])).map((selector) => ({
    subject: displayName(object),
    role: `every ClusterRole matching ${printJson(selector)}`,
  }));
  // By convention, in Kubernetes and in Cluster API, the labels that aggregated roles select are named so.
  const labels = object.kind === "ClusterRole" ? Object.keys(labelsOf(object)) : [];
  const selected = labels
    .filter((label) => label.includes("aggregate-to-"))
    .map((label) => ({ subject: `every ClusterRole selecting ${label}`, role: displayName(object) }));
  return new Map([...bound, ...selecting, ...selected].map((grant) => [printJson(grant), grant]));
}
