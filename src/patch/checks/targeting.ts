import { metadataOf, type KubeObject } from "../../manifest/object.js";
import { getAt } from "../../manifest/path.js";
import { hasChildren } from "../../manifest/yaml/write.js";
import { didYouMean } from "../../util/suggest.js";
import { listSome } from "../../util/text.js";
import { warning, type Diagnostic } from "../diagnostic.js";
import type { Entry, PatchStep } from "../entry.js";
import { patchOrigin } from "../origin.js";
import type { EntryOutcome } from "../report.js";
import { selects, type Target } from "../target.js";

export const EMPTY_PATCH = "changes nothing: the patch is empty";
export const KINDLESS_PATCH = "matches no object: a manifestPatches entry must give a kind";

/** `group: ""` is how the core group is usually written, so it is left out. */
const NARROWING_FIELDS = ["kind", "name", "namespace", "labelSelector", "annotationSelector"];

/** A Helm template leaves an empty field where a value was not set, and an empty field selects everything. */
export function emptyTargetWarnings(entry: Entry): Diagnostic[] {
  const isEmpty = (field: string): boolean => [null, ""].some((blank) => getAt(entry.raw, ["target", field]) === blank);
  return NARROWING_FIELDS.filter(isEmpty).map((field) => {
    const detail = `target.${field} is empty, so it selects every ${field.replace("Selector", "")}; fill it in or remove it`;
    return warning("empty-target", patchOrigin(entry), detail, { key: ["target", field] });
  });
}

/** Names the first condition that leaves no object, and what the objects that got that far do have. */
export function explainNoMatch(target: Target, objects: readonly KubeObject[]): Pick<Diagnostic, "detail" | "word"> {
  const index = target.findIndex((_, i) => !objects.some((object) => selects(target.slice(0, i + 1), object)));
  const criterion = target[index];
  if (!criterion) return { detail: "matches no object" };
  const { field, wanted, actual } = criterion;
  if (field === "kind" && wanted === "") return { detail: KINDLESS_PATCH };
  const passed = target.slice(0, index);
  const scope = passed.length > 0 ? ` with ${passed.map((c) => `${c.field} ${c.wanted}`).join(" and ")}` : "";
  const values = actual
    ? [...new Set(objects.filter((object) => selects(passed, object)).map(actual))].filter(Boolean)
    : [];
  const hint = didYouMean(wanted, values) || (values.length > 0 ? `; found ${listSome(values)}` : "");
  const detail = `matches no object: none${scope} ${actual ? "has" : "fits"} ${field} ${JSON.stringify(wanted)}${hint}`;
  return { detail, word: wanted };
}

function whyIdle({ steps }: Entry): string {
  const onlyRenames = steps.some(
    ({ body }) => "patch" in body && Object.keys(body.patch).length === 0 && hasChildren(metadataOf(body.identity)),
  );
  return onlyRenames
    ? "a map does not change the name or namespace; to rename, use an RFC 6902 replace of /metadata/name or /metadata/namespace"
    : "what it sets is already there, or what it removes is not";
}

function onlyTests({ body }: PatchStep): boolean {
  return body.type === "json" && body.operations.length > 0 && body.operations.every(({ op }) => op === "test");
}

/** Warns of an entry that changed nothing, and of removals that found nothing but a similar name. */
export function idleWarnings({ entry, matched, changed }: EntryOutcome, misspelt: readonly string[]): Diagnostic[] {
  const origin = patchOrigin(entry);
  const similar = misspelt.map((detail) => warning("similar-name", origin, detail));
  if (entry.steps.length === 0) return [warning("no-change", origin, EMPTY_PATCH)];
  if (matched.length === 0 || changed.length > 0 || entry.steps.every(onlyTests)) return similar;
  const which = matched.length === 1 ? matched.join() : `the ${matched.length} objects that it matches`;
  const why = misspelt[0] ? `it ${misspelt[0]}` : whyIdle(entry);
  return [warning("no-change", origin, `changes nothing in ${which}: ${why}`), ...similar.slice(1)];
}
