import { compare } from "../../diff/compare.js";
import { asMap, asText, isMap, type JsonMap } from "../../manifest/json.js";
import { displayName, kindOf, nameOf, type KubeObject } from "../../manifest/object.js";
import { formatPath, getAt } from "../../manifest/path.js";
import { withoutAllowed } from "../../patch/allow.js";
import { distinct, warning, type Diagnostic } from "../../patch/diagnostic.js";
import { applyMergePatch } from "../../patch/dialects/merge-patch.js";
import type { Entry, PatchStep } from "../../patch/entry.js";
import { patchOrigin } from "../../patch/origin.js";
import { formatPointer } from "../../patch/pointer.js";
import type { EntryOutcome } from "../../patch/report.js";
import type { PatchTrace } from "../../patch/run.js";
import { selects } from "../../patch/target.js";
import { listSome } from "../../util/text.js";
import type { CheckInput } from "./check.js";

const CODE = "differs-from-upstream";

/**
 * Where a render differs on purpose from that of cluster-api-operator ("upstream"), each with the spelling that keeps
 * upstream's result. `diff` shows these as well as `lint`.
 */
export function checkUpstreamDifferences({ rendered }: CheckInput): Diagnostic[] {
  if (!rendered) return [];
  const note = (entry: Entry, difference: string): Diagnostic => ({
    ...warning(CODE, patchOrigin(entry), `differs from upstream: ${difference}`),
    severity: "note",
  });
  const merged = new Map<Entry, Diagnostic>();
  for (const application of rendered.applications) {
    const difference = merged.has(application.entry) ? undefined : mergedLists(application);
    if (difference) merged.set(application.entry, note(application.entry, difference));
  }
  const others = rendered.outcomes.flatMap((outcome) => readings(outcome).map((text) => note(outcome.entry, text)));
  const ofSettings = rendered.diagnostics.filter(({ code }) => code === CODE);
  // Upstream has no policies.
  return distinct(
    withoutAllowed([...ofSettings, ...merged.values(), ...others].filter(({ origin }) => !origin?.policy)),
  );
}

function mergedLists({ step, object, context }: PatchTrace): string | undefined {
  const { body } = step;
  if (body.type !== "strategic" || !body.inferred) return undefined;
  const remedy = 'add "type: strategic" if that is meant, or "type: merge" for upstream\'s reading';
  const ours = step.edit(object, context);
  if (!ours) return `it removes ${displayName(object)}, which upstream's patches cannot do; ${remedy}`;
  const lists = compare(applyMergePatch(object, body.patch), ours).map(({ path }) => {
    const end = path.findIndex((segment) => typeof segment !== "string");
    return formatPath(end === -1 ? path : path.slice(0, end));
  });
  if (lists.length === 0) return undefined;
  return `${listSome([...new Set(lists)], 3)} of ${displayName(object)} is merged here, and replaced there; ${remedy}`;
}

/** Whether upstream's CRD could hold the entry. Any other was written for this operator, and has no result there. */
function isUpstreamsForm({ raw }: Entry): boolean {
  if (!isMap(raw)) return true;
  const hasOwnKey = Object.keys(raw).some((key) => !["patch", "target", "type"].includes(key));
  return typeof raw.patch === "string" && !hasOwnKey && !getAt(raw, ["target", "annotationSelector"]);
}

function readings({ entry, objects }: EntryOutcome): string[] {
  const [first, ...later] = entry.steps;
  if (!first || !isUpstreamsForm(entry)) return [];
  const theirs = objects.filter((object) => upstreamSelects(entry, first, object));
  const ours = objects.filter((object) => selects(first.target, object));
  const onlyOurs = ours.filter((object) => !theirs.includes(object));
  const onlyTheirs = theirs.filter((object) => !ours.includes(object));
  const differences = [
    later.length > 0 &&
      "upstream reads only the first document; remove the others to keep its result, or give each an entry of its own",
    onlyOurs.length > 0 && wakesUp(entry, onlyOurs),
    onlyTheirs.length > 0 && reachesLess(entry, first, onlyTheirs),
    onlyTheirs.length === 0 && changesIdentity(first, theirs),
  ];
  return differences.filter((text) => typeof text === "string");
}

const identityOf = ({ body }: PatchStep): JsonMap => ("identity" in body ? body.identity : {});

function upstreamSelects({ place, raw }: Entry, step: PatchStep, object: KubeObject): boolean {
  if (place.list === "manifestPatches") {
    const identity = identityOf(step);
    const isNamed = !nameOf(identity) || nameOf(identity) === nameOf(object);
    return Boolean(identity.apiVersion) && kindOf(identity) === kindOf(object) && isNamed;
  }
  if (!isMap(asMap(raw).target)) return true;
  return step.target.every(({ wanted, actual, matches }) => (actual ? actual(object) === wanted : matches(object)));
}

const namesOf = (objects: readonly KubeObject[]): string => listSome(objects.map(displayName), 3);

function wakesUp({ place }: Entry, objects: readonly KubeObject[]): string {
  const [cause, remedy] =
    place.list === "manifestPatches"
      ? ["skips an entry without apiVersion", `add "apiVersion: ${asText(objects[0]?.apiVersion)}"`]
      : ["takes a target as plain text, and not as a regular expression", `add "allow: [${CODE}]"`];
  return `upstream ${cause}, so it does not patch ${namesOf(objects)}; remove the entry to keep its result, or ${remedy} if the patch is meant`;
}

function reachesLess({ place }: Entry, step: PatchStep, objects: readonly KubeObject[]): string {
  const [cause, target] =
    place.list === "manifestPatches"
      ? ["selects by kind and name alone", "move the entry to patches, with a target and type: merge"]
      : ["applies an entry without a target to every object", 'add "target: {}"'];
  const operations = identityOperations(step, objects);
  const rest = operations ? `, and follow it with the RFC 6902 patch ${operations}` : "";
  return `upstream ${cause}, so it also patches ${namesOf(objects)}; to keep its result, ${target}${rest}`;
}

function changesIdentity(step: PatchStep, objects: readonly KubeObject[]): string | undefined {
  const changed = objects.filter((object) => identityOperations(step, [object]));
  if (changed.length === 0) return undefined;
  return `upstream writes the patch's name, namespace, kind and apiVersion into ${namesOf(changed)}, and here they are ignored; to keep its result, set them in a further entry, with the RFC 6902 patch ${identityOperations(step, changed)}`;
}

const IDENTITY_FIELDS = [["apiVersion"], ["kind"], ["metadata", "name"], ["metadata", "namespace"]];

/** The operations that give these objects the identity that the patch spells out, or nothing if they have it. */
function identityOperations(step: PatchStep, objects: readonly KubeObject[]): string {
  const operations = IDENTITY_FIELDS.flatMap((path) => {
    const value = asText(getAt(identityOf(step), path));
    // An object without a namespace is cluster-scoped, and the server drops a namespace that is written into it.
    const differs = objects.some((object) => (getAt(object, path) ?? value) !== value);
    return value && differs ? [`{op: replace, path: ${formatPointer(path)}, value: ${JSON.stringify(value)}}`] : [];
  });
  return operations.length > 0 ? `[${operations.join(", ")}]` : "";
}
