// A release may name its namespace anywhere, such as in a flag or an address. Such text cannot be rewritten safely.
import { asText, isMap, type Json } from "../manifest/json.js";
import { displayName, nameOf, namespaceOf, type KubeObject } from "../manifest/object.js";
import { formatPath, type IndexPath } from "../manifest/path.js";
import { literalPattern } from "../manifest/regex.js";
import { isDnsSubdomain } from "../manifest/selector.js";
import { placeIn, type Diagnostic } from "../patch/diagnostic.js";
import type { History } from "../patch/history.js";
import { listSome } from "../util/text.js";
import { flatMapping, spend, type Work } from "../util/work.js";
import { RELEASE, type Components } from "./components.js";
import { isReleasedField } from "./unknown-fields.js";

/** Every cluster has these, so a reference to one is right wherever the provider runs. */
const BUILT_IN = /^(?:default|kube-.*)$/;
const MOST_FIELDS = 50;

/** The namespace that a release was written for: that of its Namespace, or else of its first Deployment or object. */
export function releaseNamespace({ items }: Components): string {
  const objects = items.filter(({ source }) => source === RELEASE).map(({ object }) => object);
  const declared = objects.find(({ kind }) => kind === "Namespace");
  const placed = objects.filter(namespaceOf);
  return declared ? nameOf(declared) : namespaceOf(placed.find(({ kind }) => kind === "Deployment") ?? placed[0] ?? {});
}

/** `label` is what stands before the text: its key, the name of its variable, or the argument before it. */
function referenceTest(namespace: string): (text: string, label: string) => boolean {
  const name = literalPattern(namespace);
  const word = new RegExp(`(?<![\\w-])${name}(?![\\w-])`);
  // A name such as "k0smotron" is also that of images, labels and API groups, so it counts only where a namespace stands.
  const asNamespace = new RegExp(
    `(?:namespaces?["']?[=: /] ?["']?|serviceaccounts?:|://[\\w-]{1,63}\\.)${name}(?![\\w.-])|\\.${name}\\.svc\\b`,
    "i",
  );
  return (text, label) => {
    if (!word.test(text) || label === "image") return false;
    if (/namespace|metadata\.name$/i.test(label) || asNamespace.test(text)) return true;
    return namespace.endsWith("-system") && (text !== namespace || label !== "name");
  };
}

function referencesIn(object: KubeObject, isReference: ReturnType<typeof referenceTest>): IndexPath[] {
  const found: IndexPath[] = [];
  function visit(value: Json, path: IndexPath, label: string): void {
    spend(5 + path.length);
    if (typeof value === "string" && isReference(value, label)) found.push(path);
    if (Array.isArray(value))
      value.forEach((item, i) => visit(item, [...path, i], /^-[\w-]+$/.exec(asText(value[i - 1]))?.[0] ?? label));
    if (!isMap(value)) return;
    for (const [key, item] of Object.entries(value)) {
      const owner = ["value", "values"].includes(key) ? asText(value.name ?? value.key) : "";
      // A CRD's schema is large, and names a namespace only in its descriptions.
      if (key !== "openAPIV3Schema") visit(item, [...path, key], owner || key);
    }
  }
  visit(object, [], "");
  return found;
}

/** A warning for each object of the release that still names `namespace`, although nothing is installed there. */
export function* oldNamespaceWarnings(
  histories: readonly History[],
  namespace: string,
  target: string,
): Work<Diagnostic[]> {
  const isInUse = namespace === target || histories.some(({ current }) => namespaceOf(current) === namespace);
  if (isInUse || !isDnsSubdomain(namespace) || BUILT_IN.test(namespace)) return [];
  const isReference = referenceTest(namespace);
  return yield* flatMapping(histories, (history): Diagnostic[] => {
    const { current } = history;
    const references = referencesIn(current, isReference).slice(0, MOST_FIELDS);
    const paths = references.filter((path) => isReleasedField(history, path));
    if (paths.length === 0) return [];
    const detail = `${displayName(current)} still names the release's namespace ${namespace} at ${listSome(paths.map(formatPath), 5)}, but the provider is in ${target}; patch that, or put the Provider in ${namespace}`;
    return [
      { code: "namespace-not-moved", severity: "warning", ...placeIn(current, paths[0]), detail, form: "sentence" },
    ];
  });
}
