import { asText, isMap, own, type Json, type JsonMap } from "../json.js";
import { kindOf, type KubeObject } from "../object.js";
import { childOf, formatPath, scalarText, setAt, startsWith, type IndexPath } from "../path.js";
import { keyProblem, valueProblem, type SchemaProblem } from "../schema/check.js";
import { builtin, resolveSchema, schemaOf, type Schema } from "../schema/schema.js";
import { boundsProblem } from "./bounds.js";
import { CERT_MANAGER_SCHEMAS } from "./cert-manager.js";
import { oneOf } from "./formats.js";
import { inside, isZero, NOT_SET, type Rule } from "./rule.js";
import { BUILTIN_FINALIZERS, named, OBJECT_METADATA } from "./rules/metadata.js";
import { RULES, SCALAR_FORMATS } from "./tables.js";

export interface ValidationProblem extends SchemaProblem {
  /** The field is not in the schema. A newer cluster may know it. */
  isUnknownField?: true;
}

interface ValidationOptions {
  /** The CRDs that define custom kinds. */
  crds?: readonly KubeObject[];
  /** Another state of the object. The parts that the two share are not looked at. */
  except?: KubeObject;
  /** Shared by the calls for several states of one object, so that the rules judge each unchanged part once. */
  verdicts?: Verdicts;
}

export type Verdicts = Map<readonly Rule[], Map<JsonMap, SchemaProblem[]>>;

/** What an API server would refuse in a server-side apply that creates the object. */
export function validate(object: KubeObject, options: ValidationOptions = {}): ValidationProblem[] {
  const { crds = [], except, verdicts = new Map() as Verdicts } = options;
  const type = `${asText(object.apiVersion)}/${kindOf(object)}`;
  const definition = own(builtin().kinds, type);
  const fromCrd = schemaOf(object, crds);
  const schema = (!fromCrd.properties?.spec && own(CERT_MANAGER_SCHEMAS, type)) || fromCrd;
  const walk = new Walk(verdicts);
  // The server clears this field of a custom resource without reading it.
  const value = definition ? object : setAt(object, ["metadata", "deletionTimestamp"], undefined);
  walk.visit({ value, other: except, schema: definition ? { $ref: definition } : schema, path: [] });
  walk.apply([inside("metadata", ...OBJECT_METADATA)], object, []);
  if (!definition) walk.apply([named()], object, []);
  else if (/^(?:core|apps|batch|rbac)\./.test(definition)) walk.apply([BUILTIN_FINALIZERS], object, []);
  return walk.problems();
}

interface Place {
  value: Json;
  /** What the object in `except` has here. */
  other: Json | undefined;
  schema: Schema | undefined;
  path: IndexPath;
  /** `<definition>.<field>`, in a built-in kind. */
  field?: string;
  /** Whether only types are checked from here down. */
  isGated?: boolean;
}

/** A built-in kind reads null as an absent field. A CRD's schema refuses it, unless it allows null or has a default. */
function refusesNull({ schema, path, field }: Place): boolean {
  const isCustom = !field && path[0] === "spec" && schema?.type !== undefined;
  return isCustom && !schema.nullable && schema.default === undefined;
}

class Walk {
  /** What does not fit the schema's types. The server reports these alone, as it cannot read such an object. */
  private readonly misfits: ValidationProblem[] = [];
  private readonly broken: ValidationProblem[] = [];

  constructor(private readonly verdicts: Verdicts) {}

  /** One problem for each field, and none that only follows from a misfit in the same map. */
  problems(): ValidationProblem[] {
    const follows = ({ path }: SchemaProblem): boolean =>
      this.misfits.some((misfit) => !misfit.isUnknownField && startsWith(path, misfit.path));
    const byField = new Map<string, ValidationProblem>();
    for (const problem of [...this.misfits, ...this.broken.filter((one) => !follows(one))]) {
      const key = formatPath(problem.path);
      if (!byField.has(key)) byField.set(key, problem);
    }
    return [...byField.values()];
  }

  apply(rules: readonly Rule[], node: JsonMap, at: IndexPath): void {
    const known = this.verdicts.get(rules) ?? new Map<JsonMap, SchemaProblem[]>();
    const problems = known.get(node) ?? rules.flatMap((rule) => rule(node));
    this.verdicts.set(rules, known.set(node, problems));
    for (const { path, message } of problems) this.report([...at, ...path], message);
  }

  visit(place: Place): void {
    const { value, path } = place;
    const schema = resolveSchema(place.schema);
    if (!schema || value === place.other) return;
    if (value === null) return this.report(path, refusesNull(place) ? "must not be null" : undefined);
    const format = own(SCALAR_FORMATS, place.schema?.$ref ?? "");
    const message = valueProblem(value, schema) ?? boundsProblem(value, schema) ?? format?.(value);
    if (message) this.misfits.push({ path, message });
    else if (Array.isArray(value)) this.visitList(value, schema, place);
    else if (isMap(value)) this.visitMap(value, schema, place);
    else if (!place.isGated) this.checkEnum(place);
  }

  private report(path: IndexPath, message: string | undefined): void {
    if (message) this.broken.push({ path, message });
  }

  private checkEnum({ value, path, field = "" }: Place): void {
    const allowed = own(builtin().enums, field);
    if (allowed && (value !== "" || NO_EMPTY_VALUE.has(field))) this.report(path, oneOf(...allowed)(value));
  }

  private visitList(list: Json[], schema: Schema, place: Place): void {
    for (const [index, value] of list.entries()) {
      const other = childOf(place.other, index);
      this.visit({ ...place, value, other, schema: schema.items, path: [...place.path, index] });
    }
    const isKeyed = schema["x-kubernetes-list-type"] === "map" || schema["x-kubernetes-list-type"] === "set";
    const customKeys = isKeyed ? (schema["x-kubernetes-list-map-keys"] ?? []) : undefined;
    const keys = place.field ? own(builtin().applyKeys, place.field) : customKeys;
    if (keys) this.checkKeys(list, keys, resolveSchema(schema.items), place);
  }

  /** Server-side apply tracks the elements of such a list by their keys, so each needs keys of its own. */
  private checkKeys(list: Json[], keys: string[], items: Schema | undefined, { path, field = "" }: Place): void {
    const seen = new Set<string>();
    for (const [index, item] of list.entries()) {
      const values = keys.map((key) => childOf(item, key) ?? own(items?.properties, key)?.default ?? null);
      const id = scalarText(keys.length > 0 ? values : item);
      if (item === null) this.report([...path, index], "must not be null");
      else if (keys[0] && values.every((value) => value === null) && !KEY_HAS_DEFAULT.has(field))
        this.report([...path, index, keys[0]], NOT_SET);
      else if (seen.has(id))
        this.report([...path, index], `an earlier entry has the same ${keys.join(" and ") || "value"}`);
      seen.add(id);
    }
  }

  private visitMap(map: JsonMap, schema: Schema, place: Place): void {
    const { path } = place;
    const definition = place.schema?.$ref;
    const isGatedMap = place.isGated || Boolean(own(map, own(GATES_ITS_MAP, definition ?? "") ?? ""));
    const others = typeof schema.additionalProperties === "object" ? schema.additionalProperties : undefined;
    for (const [key, value] of Object.entries(map)) {
      const message = keyProblem(key, schema);
      if (message) this.misfits.push({ path: [...path, key], message, isUnknownField: true });
      const field = definition ? `${definition}.${key}` : place.field;
      const isGated = isGatedMap || FEATURE_GATED.has(field ?? "");
      const child = own(schema.properties, key) ?? others;
      this.visit({ value, other: childOf(place.other, key), schema: child, path: [...path, key], field, isGated });
    }
    if (isGatedMap) return;
    const rules = own(RULES, definition ?? "");
    if (rules) this.apply(rules, map, path);
    for (const key of schema.required ?? []) {
      const value = own(map, key) ?? own(schema.properties, key)?.default;
      const isEmpty = definition && (value === "" || (Array.isArray(value) && isZero(value)));
      if ((value === undefined || isEmpty) && !NOT_REQUIRED.has(`${definition}.${key}`))
        this.report([...path, key], NOT_SET);
    }
  }
}

// Where the API server accepts more than its OpenAPI document says. Each entry is `<definition>.<field>`.

const core = (...fields: string[]): string[] => fields.map((field) => `core.v1.${field}`);

/** Listed as required, but defaulted or never checked. */
const NOT_REQUIRED = new Set([
  ...core("HTTPHeader.value", "Sysctl.value", "SleepAction.seconds", "PreferredSchedulingTerm.preference"),
  ...core("ISCSIVolumeSource.lun", "ScaleIOVolumeSource.secretRef"),
  "rbac.v1.RoleRef.apiGroup",
  "apiextensions.v1.CustomResourceDefinitionVersion.served",
  "apiextensions.v1.CustomResourceDefinitionVersion.storage",
  "apiextensions.v1.WebhookConversion.conversionReviewVersions",
  // These are checked by a rule, and only on an object's own metadata.
  ...["apiVersion", "kind", "name", "uid"].map((field) => `meta.v1.OwnerReference.${field}`),
]);

/** Dropped before validation while a feature gate is off, so that only their types are sure to be checked. */
const FEATURE_GATED = new Set([
  ...core("Container.restartPolicyRules", "Lifecycle.stopSignal", "EnvVarSource.fileKeyRef"),
  ...core("VolumeProjection.clusterTrustBundle", "VolumeProjection.podCertificate"),
  "apps.v1.RollingUpdateStatefulSetStrategy.maxUnavailable",
]);

/** While its feature gate is off, this field takes the whole map that holds it along. */
const GATES_ITS_MAP: Record<string, string> = { "core.v1.Volume": "image" };

/** Enums in which an empty text is refused. In the others it stands for the default. */
const NO_EMPTY_VALUE = new Set([
  ...core("VolumeMount.mountPropagation", "SecurityContext.procMount", "PodSpec.preemptionPolicy"),
  ...core("PodSecurityContext.fsGroupChangePolicy", "PodSecurityContext.supplementalGroupsPolicy"),
  ...core("TopologySpreadConstraint.nodeAffinityPolicy", "TopologySpreadConstraint.nodeTaintsPolicy"),
  ...core("ServiceSpec.internalTrafficPolicy", "ServiceSpec.ipFamilyPolicy"),
  ...["Mutating", "Validating"].flatMap((type) =>
    ["failurePolicy", "matchPolicy"].map((field) => `admissionregistration.v1.${type}Webhook.${field}`),
  ),
]);

/** Lists whose elements may leave out their key. */
const KEY_HAS_DEFAULT = new Set(core("PodSpec.imagePullSecrets"));
