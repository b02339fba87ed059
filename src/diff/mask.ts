import { asMap, asText, equal, isMap, mapValues, own, type Json } from "../manifest/json.js";
import { printJson } from "../manifest/json-text.js";
import { kindOf, objectKey, type KubeObject } from "../manifest/object.js";
import { formatPath, scalarText, type Path } from "../manifest/path.js";
import { builtin, isCrd } from "../manifest/schema/schema.js";
import type { FieldChange } from "./compare.js";
import { HARMLESS, Secrets } from "./secrets.js";

export const HIDDEN = "***";
export const LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration";

const FEATURE_GATE = /(?<=[=,])[A-Z][A-Za-z\d]*(?==(?:true|false)(?:,|$))/g;
const FLAG = /^--[a-z][a-z\d.-]*(?==|$)/;
const FREE_FORM_FIELDS = ["args", "command", "annotations", "data", "binaryData", "url", "volumeAttributes"];
const WORD = /[^\s,=:"']+/g;

/**
 * Names a field that a variable fills, without its list positions, which differ between a release, its render and the
 * live object. With `flag`, the other flags of the same list stay readable.
 */
export function variableField(path: Path, flag?: string): string {
  return formatPath(path.filter((segment) => typeof segment === "string")) + (flag ? ` ${flag}` : "");
}

/** Keeps secret values out of text and diffs. */
export class Mask {
  private readonly secrets = new Secrets();
  private readonly fieldsByObject = new Map<string, Set<string>>();

  /** Hides each value whole, line by line, cut short or wrapped, in any escaping, and base64 encoded or decoded. */
  addSecrets(values: Iterable<string>): this {
    for (const value of values) this.secrets.add(value);
    return this;
  }

  addSecretsOf(other: Mask): void {
    this.secrets.addAll(other.secrets);
  }

  /** The server quotes what it refuses, so the values of rendered Secrets are hidden wherever they turn up. */
  addSecretsIn(objects: readonly KubeObject[]): void {
    const values = objects
      .filter(({ kind }) => kind === "Secret")
      .flatMap(({ data, stringData }) => [data, stringData].flatMap((map) => Object.values(asMap(map))));
    this.addSecrets(values.map(scalarText));
  }

  /** The live value of such a field may be an earlier secret, which nothing here knows. */
  addVariableFields(key: string, fields: readonly string[] = []): void {
    if (fields.length > 0) this.fieldsByObject.set(key, new Set([...(this.fieldsByObject.get(key) ?? []), ...fields]));
  }

  isVariableField(object: KubeObject, path: Path, text?: string): boolean {
    const name = variableField(path);
    const isItsFlag = (field: string): boolean =>
      field.startsWith(`${name} `) && (text?.startsWith(field.slice(name.length + 1)) ?? true);
    return [...(this.fieldsByObject.get(objectKey(object)) ?? [])].some((field) => field === name || isItsFlag(field));
  }

  /** Call it before the text is cut, wrapped or joined: a piece of fewer than eight characters is not found. */
  readonly redact = (text: string): string => {
    let result = "";
    let at = 0;
    for (const [start, end] of this.secrets.rangesIn(text)) {
      if (start >= at) result += text.slice(at, start) + HIDDEN;
      at = Math.max(at, end);
    }
    return result + text.slice(at);
  };
}

export function isSecretData(object: KubeObject, path: Path): boolean {
  return path.includes(LAST_APPLIED) || (object.kind === "Secret" && (path[0] === "data" || path[0] === "stringData"));
}

/** A value of `object` that is safe to show. */
export function maskValue(value: Json, object: KubeObject, path: Path, mask?: Mask): Json {
  return mapLeaves(value, path, (leaf, at) => {
    if (isSecretData(object, at)) return HIDDEN;
    const text = scalarText(leaf);
    const redacted = mask?.redact(text) ?? text;
    return redacted === text ? leaf : redacted;
  });
}

export function maskChange(change: FieldChange, object: KubeObject, mask?: Mask, isAdoption = false): FieldChange {
  const { path } = change;
  const after = change.after === undefined ? undefined : maskValue(change.after, object, path, mask);
  if (change.before === undefined) return { ...change, after };
  let known: Set<string> | undefined;
  const before = mapLeaves(maskValue(change.before, object, path, mask), path, (leaf, at) => {
    const text = scalarText(leaf);
    const isSuspect = isAdoption && !change.reordered && isFreeForm(object, at);
    if (!isSuspect && !mask?.isVariableField(object, at, text)) return leaf;
    known ??= new Set(printJson(after ?? "").match(WORD));
    const hidden = withoutUnknownWords(text, known, isSuspect && at.includes("args"));
    return hidden === text ? leaf : hidden;
  });
  // Two secrets look alike once hidden, and the change must still show.
  return equal(before, after)
    ? { path, before: `${HIDDEN} (before)`, after: `${HIDDEN} (after)` }
    : { ...change, before, after };
}

/** The words that the new value has too are no secret, and neither are the names of feature gates. */
function withoutUnknownWords(text: string, known: ReadonlySet<string>, keepsFlag: boolean): string {
  const harmless = new Set([...(text.match(FEATURE_GATE) ?? []), ...((keepsFlag && text.match(FLAG)) || [])]);
  return text.replace(WORD, (word) => (known.has(word) || harmless.has(word) || HARMLESS.test(word) ? word : HIDDEN));
}

/** Whether a field takes any text, and so is a place where a release may have put a password. */
function isFreeForm(object: KubeObject, path: Path): boolean {
  if (isCrd(object)) return path.includes("annotations") && path[0] === "metadata";
  if (path.some((step) => typeof step === "string" && FREE_FORM_FIELDS.includes(step))) return true;
  const isCustom = !own(builtin().kinds, `${asText(object.apiVersion)}/${kindOf(object)}`);
  return (isCustom && path[0] !== "metadata") || (path.at(-1) === "value" && !path.includes("tolerations"));
}

function mapLeaves(value: Json, path: Path, convert: (leaf: Json, path: Path) => Json): Json {
  if (Array.isArray(value)) return value.map((item, index) => mapLeaves(item, [...path, index], convert));
  return isMap(value)
    ? mapValues(value, (item, key) => mapLeaves(item, [...path, key], convert))
    : convert(value, path);
}
