import { InputError, LimitError, messageOf, within } from "../util/errors.js";
import { asMap, asText, isMap, own, typeName, type Json, type JsonMap } from "../manifest/json.js";
import {
  annotationsOf,
  groupOf,
  kindOf,
  labelsOf,
  metadataOf,
  nameOf,
  namespaceOf,
  splitApiVersion,
  type KubeObject,
} from "../manifest/object.js";
import { scalarText } from "../manifest/path.js";
import { parseSelector } from "../manifest/selector.js";
import { readFields, textField } from "./fields.js";
import { spend } from "../util/work.js";
import { compilePattern, literalPattern, patternSize } from "../manifest/regex.js";
import { MAX_PATTERN_SIZE } from "../manifest/limits.js";

/** One condition on an object. */
interface Criterion {
  field: string;
  wanted: string;
  matches: (object: KubeObject) => boolean;
  /** Reads this field of an object, so that a warning can suggest a value that exists. A selector has none. */
  actual?: (object: KubeObject) => string;
}

/** Conditions that must all hold. An empty target selects every object. */
export type Target = readonly Criterion[];

const READERS = {
  group: groupOf,
  version: (object: KubeObject): string => splitApiVersion(asText(object.apiVersion)).version,
  apiVersion: (object: KubeObject): string => asText(object.apiVersion),
  kind: kindOf,
  name: nameOf,
  namespace: namespaceOf,
};
const PATTERN_FIELDS = ["group", "version", "kind", "name", "namespace"] as const;
const SELECTOR_FIELDS = { labelSelector: labelsOf, annotationSelector: annotationsOf };

export function selects(target: Target, object: KubeObject): boolean {
  spend(2 + 3 * target.length);
  return target.every((criterion) => criterion.matches(object));
}

export function parseTarget(raw: Json): Target {
  const fields = readFields(raw, [...PATTERN_FIELDS, ...Object.keys(SELECTOR_FIELDS)]);
  const patterns = PATTERN_FIELDS.flatMap((field) => {
    const wanted = textField(fields, field);
    return wanted ? [within(field, () => pattern(field, wanted))] : [];
  });
  const selectors = Object.entries(SELECTOR_FIELDS).flatMap(([field, read]) => {
    const wanted = textField(fields, field);
    if (!wanted) return [];
    const selector = within(field, () => parseSelector(wanted));
    return [{ field, wanted, matches: (object: KubeObject) => selector(read(object)) }];
  });
  return [...patterns, ...selectors];
}

/** The size of the regular expressions in a target that is not checked yet. */
export function patternsSize(raw: Json | undefined): number {
  const texts = PATTERN_FIELDS.map((field) => asText(own(asMap(raw), field)));
  // One that is too large by itself gets a message of its own, which names its entry.
  const sizes = texts.filter((text) => literalPattern(text) !== text).map(patternSize);
  return sizes.reduce((sum, size) => sum + (size > MAX_PATTERN_SIZE ? 0 : size), 0);
}

function exactly(field: keyof typeof READERS, wanted: string): Criterion {
  const actual = READERS[field];
  return { field, wanted, actual, matches: (object) => actual(object) === wanted };
}

function pattern(field: keyof typeof READERS, wanted: string): Criterion {
  if (literalPattern(wanted) === wanted) return exactly(field, wanted);
  try {
    const search = compilePattern(wanted);
    const actual = READERS[field];
    return { field, wanted, actual, matches: (object) => search(actual(object)).matches() };
  } catch (error) {
    if (error instanceof LimitError) throw error;
    const hint = wanted.startsWith("*") ? '; write ".*" for any text' : "";
    throw new InputError(`${JSON.stringify(wanted)} is not an RE2 regular expression (${messageOf(error)})${hint}`);
  }
}

/** What a patch without a target selects: whichever parts of an identity it gives. */
export function selfTarget(body: JsonMap): Target {
  const { name, namespace } = metadataOf(body);
  const given = { apiVersion: body.apiVersion, kind: body.kind, name, namespace };
  return Object.entries(given).flatMap(([field, value]) =>
    (value ?? "") === "" ? [] : [exactly(field as keyof typeof given, scalarText(value ?? ""))],
  );
}

export function resourceTarget(resource: string): Target {
  const parts = resource.split("/");
  const [kind, version, group = ""] = parts.toReversed();
  if (parts.length > 3 || !kind || !version) {
    throw new InputError(
      `resource ${JSON.stringify(resource)} must be group/version/kind, as in apps/v1/Deployment or v1/Service`,
    );
  }
  return [exactly("kind", kind), exactly("group", group), exactly("version", version)];
}

export function labelsTarget(labels: Json): Target {
  if (!isMap(labels)) throw new InputError(`selectors must be a map of labels, not ${typeName(labels)}`);
  return Object.entries(labels).map(([key, value]) => ({
    field: "label",
    wanted: `${key}=${scalarText(value)}`,
    matches: (object) => own(labelsOf(object), key) === scalarText(value),
  }));
}
