import { asText, mapsIn, own, type Json } from "../json.js";
import { lazyModule } from "../../util/lazy.js";
import { CRD_KIND, groupKindOf, refOf, splitApiVersion, type KubeObject } from "../object.js";
import { getAt, type Path } from "../path.js";

/** A structural schema, in the vocabulary of CRDs. */
export interface Schema {
  /** Names a built-in definition. */
  $ref?: string;
  type?: "object" | "array" | "string" | "integer" | "number" | "boolean";
  description?: string;
  format?: string;
  properties?: Record<string, Schema>;
  additionalProperties?: Schema | boolean;
  items?: Schema;
  required?: string[];
  enum?: Json[];
  default?: Json;
  minimum?: number;
  maximum?: number;
  minItems?: number;
  minLength?: number;
  maxLength?: number;
  maxItems?: number;
  pattern?: string;
  nullable?: boolean;
  anyOf?: Schema[];
  "x-kubernetes-int-or-string"?: boolean;
  "x-kubernetes-preserve-unknown-fields"?: boolean;
  "x-kubernetes-embedded-resource"?: boolean;
  "x-kubernetes-list-type"?: "atomic" | "set" | "map";
  "x-kubernetes-list-map-keys"?: string[];
  "x-kubernetes-patch-strategy"?: "replace";
  "x-kubernetes-validations"?: { rule: string; message: string }[];
}

/** What `npm run generate:builtin` takes from an API server. */
export interface BuiltinSchemas {
  kubernetesVersion: string;
  /** Definition names by `<apiVersion>/<kind>`. */
  kinds: Record<string, string>;
  /** Each as `<group>/<kind>`. */
  clusterScoped: string[];
  /**
   * The allowed values of a field, by `<definition>.<field>`. They are kept out of the definitions, because the Provider
   * CRDs embed some of those, and must go on accepting the values of a newer Kubernetes.
   */
  enums: Record<string, string[]>;
  /** The fields by which server-side apply tells a list's elements apart, by `<definition>.<field>`; none for a set. */
  applyKeys: Record<string, string[]>;
  definitions: Record<string, Schema>;
}

// By a path that also holds from the bundled executable in ../cli.
export const builtin = lazyModule<BuiltinSchemas>("../manifest/generated/builtin.json");

const resolved = new WeakMap<Schema, Schema>();

export function resolveSchema(schema: Schema | undefined): Schema | undefined {
  if (schema?.$ref === undefined) return schema;
  let whole = resolved.get(schema);
  if (!whole) resolved.set(schema, (whole = { ...builtin().definitions[schema.$ref], ...schema, $ref: undefined }));
  return whole;
}

export function fieldSchema(schema: Schema | undefined, key: string): Schema | undefined {
  const others = schema?.additionalProperties;
  return resolveSchema(own(schema?.properties, key) ?? (typeof others === "object" ? others : undefined));
}

export function itemSchema(schema: Schema | undefined): Schema | undefined {
  return resolveSchema(schema?.items);
}

export function schemaAt(root: Schema | undefined, path: Path): Schema | undefined {
  return path.reduce(
    (schema, step) => (typeof step === "string" ? fieldSchema(schema, step) : itemSchema(schema)),
    root,
  );
}

/** The fields that identify an element of a list that merges by key; none for any other list. */
export function listKeys(schema: Schema | undefined): string[] {
  return (schema?.["x-kubernetes-list-type"] === "map" && schema["x-kubernetes-list-map-keys"]) || [];
}

export function isCrd(object: KubeObject): boolean {
  return object.kind === CRD_KIND;
}

/** The `<group>/<kind>` that a CRD defines. */
export function definedKind(crd: KubeObject): string {
  return `${asText(getAt(crd, ["spec", "group"]))}/${asText(getAt(crd, ["spec", "names", "kind"]))}`;
}

/** A CRD is named `<plural>.<group>`. */
export function groupOfCrd(name: string): string {
  return name.slice(name.indexOf(".") + 1);
}

const ENVELOPE: Record<string, Schema> = {
  apiVersion: { type: "string" },
  kind: { type: "string" },
  metadata: { $ref: "meta.v1.ObjectMeta" },
};

/** The schema of a built-in kind, or of a custom one whose CRD is among `others`. Otherwise only metadata is known. */
export function schemaOf(object: KubeObject, others: readonly KubeObject[] = []): Schema {
  const ref = refOf(object);
  const definition = own(builtin().kinds, `${ref.apiVersion}/${ref.kind}`);
  if (definition !== undefined) return builtin().definitions[definition] ?? {};
  const groupKind = groupKindOf(ref);
  const crd = others.find((other) => isCrd(other) && definedKind(other) === groupKind);
  const version = mapsIn(getAt(crd, ["spec", "versions"])).find(
    ({ name }) => name === splitApiVersion(ref.apiVersion).version,
  );
  const custom = getAt(version, ["schema", "openAPIV3Schema"]) as Schema | undefined;
  const root = custom ?? { type: "object", "x-kubernetes-preserve-unknown-fields": true };
  return { ...root, properties: { ...root.properties, ...ENVELOPE } };
}
