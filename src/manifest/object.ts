import { InputError } from "../util/errors.js";
import { lineAt } from "../util/text.js";
import { asMap, asText, isMap, own, typeName, type Json, type JsonMap } from "./json.js";
import { documentsOf, YamlError, type YamlDocument } from "./yaml/read.js";

/** A Kubernetes object as raw JSON. Nothing is modelled, so no field is dropped or invented. */
export type KubeObject = JsonMap;

export interface ObjectRef {
  apiVersion: string;
  kind: string;
  namespace?: string;
  name: string;
}

export const CRD_KIND = "CustomResourceDefinition";
export const CRDS = { apiVersion: "apiextensions.k8s.io/v1", kind: CRD_KIND };
/** The keys of `metadata` that only the API server writes. */
export const SERVER_METADATA = [
  "uid",
  "resourceVersion",
  "generation",
  "creationTimestamp",
  "managedFields",
  "selfLink",
];

export const kindOf = (object: KubeObject): string => asText(object.kind);
export const metadataOf = (object: KubeObject | undefined): JsonMap => asMap(object?.metadata);
export const nameOf = (object: KubeObject): string => asText(metadataOf(object).name);
export const namespaceOf = (object: KubeObject): string => asText(metadataOf(object).namespace);
export const uidOf = (object: KubeObject): string => asText(metadataOf(object).uid);
export const resourceVersionOf = (object: KubeObject): string => asText(metadataOf(object).resourceVersion);
export const labelsOf = (object: KubeObject): JsonMap => asMap(metadataOf(object).labels);
export const annotationsOf = (object: KubeObject): JsonMap => asMap(metadataOf(object).annotations);
export const labelOf = (object: KubeObject, key: string): string => asText(own(labelsOf(object), key));
export const annotationOf = (object: KubeObject, key: string): string => asText(own(annotationsOf(object), key));
export const isTerminating = (object: KubeObject): boolean => Boolean(metadataOf(object).deletionTimestamp);

export function splitApiVersion(apiVersion: string): { group: string; version: string } {
  const slash = apiVersion.indexOf("/");
  return { group: apiVersion.slice(0, Math.max(slash, 0)), version: apiVersion.slice(slash + 1) };
}

export function groupOf(object: KubeObject): string {
  return splitApiVersion(asText(object.apiVersion)).group;
}

export function refOf(object: KubeObject): ObjectRef {
  const namespace = namespaceOf(object);
  return {
    apiVersion: asText(object.apiVersion),
    kind: kindOf(object),
    ...(namespace && { namespace }),
    name: nameOf(object),
  };
}

export function groupKindOf({ apiVersion, kind }: Pick<ObjectRef, "apiVersion" | "kind">): string {
  return `${splitApiVersion(apiVersion).group}/${kind}`;
}

/** Leaves out the version: an object stays the same object when its apiVersion changes. */
export function keyOf(ref: ObjectRef): string {
  return `${groupKindOf(ref)}/${ref.namespace ?? ""}/${ref.name}`;
}

export function objectKey(object: KubeObject): string {
  return keyOf(refOf(object));
}

/** `Deployment/manager`, as messages, reports and commands name an object. */
export function displayName(object: KubeObject | ObjectRef): string {
  const ref = "metadata" in object ? refOf(object) : object;
  return `${asText(ref.kind)}/${asText(ref.name)}`;
}

/** The objects in a document: itself, or the items of a List. */
export function objectsIn(value: Json): KubeObject[] {
  if (Array.isArray(value)) return value.flatMap(objectsIn);
  if (!isMap(value)) throw new InputError(`expected a Kubernetes object, found ${typeName(value)}`);
  if (!kindOf(value)) throw new InputError("the object has no kind");
  const { items } = value;
  const isList = value.kind === "List" || (kindOf(value).endsWith("List") && Array.isArray(items));
  return isList ? objectsIn(items ?? []) : [value];
}

/** As objectsIn, with the document's line in any error. */
export function objectsInDocument(document: YamlDocument, file: string): KubeObject[] {
  try {
    return objectsIn(document.value);
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    const content = Math.max(0, document.source.search(/^(?!---|\s*#|\s*$)/m));
    throw new YamlError(lineAt(file, document.offset + content), error.message);
  }
}

/** Reads a YAML or JSON manifest file as Kubernetes does. */
export function parseManifests(text: string): KubeObject[] {
  return Array.from(documentsOf(text), (document) => objectsInDocument(document, text)).flat();
}
