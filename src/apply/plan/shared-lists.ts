import { asList, asText, equal, mapsIn, type Json } from "../../manifest/json.js";
import { kindOf, type KubeObject } from "../../manifest/object.js";
import { getAt, setAt, type Path } from "../../manifest/path.js";
import { rollsOut } from "../../manifest/workload.js";
import { hashOf } from "../hash.js";
import { otherWriters } from "../managed-fields/managed-fields.js";

const SELECTORS = ["namespaceSelector", "objectSelector"];

/**
 * The lists that platforms append to, as AKS does to a webhook's selectors and OpenShift to pull secrets. Server-side
 * apply gives each to one manager as a whole, so sending ours would undo theirs. No list here grants a permission or
 * runs a command: what is appended to such a list stays drift.
 */
function sharedLists(object: KubeObject): { list: Path; whole: Path }[] {
  const plain = (list: Path): { list: Path; whole: Path } => ({ list, whole: list });
  const selectorsOf = (holder: Path): { list: Path; whole: Path }[] =>
    SELECTORS.map((field) => ({ list: [...holder, field, "matchExpressions"], whole: [...holder, field] }));
  if (rollsOut(object)) return [plain(["spec", "template", "spec", "tolerations"])];
  switch (kindOf(object)) {
    case "ServiceAccount":
      return [plain(["imagePullSecrets"])];
    case "ValidatingAdmissionPolicy":
      return selectorsOf(["spec", "matchConstraints"]);
    case "ValidatingAdmissionPolicyBinding":
      return selectorsOf(["spec", "matchResources"]);
    case "MutatingWebhookConfiguration":
    case "ValidatingWebhookConfiguration":
      return mapsIn(object.webhooks).flatMap(({ name }) => selectorsOf(["webhooks", { name: asText(name) }]));
    default:
      return [];
  }
}

/** Undefined for an object that sends no such list. */
export function sharedListsDigestOf(object: KubeObject): string | undefined {
  const sent = sharedLists(object).flatMap(({ whole }): Json[] => {
    const value = getAt(object, whole);
    return value === undefined ? [] : [value];
  });
  return sent.length > 0 ? hashOf(sent) : undefined;
}

/**
 * `desired`, with the elements that a platform has added to its shared lists. Call it only while the rendered lists are
 * those that were last applied. Otherwise an element that the render has dropped would pass for the platform's.
 */
export function keepAppendedElements(desired: KubeObject, live: KubeObject): KubeObject {
  return sharedLists(desired).reduce((result, { list, whole }) => {
    const [ours, actual] = [asList(getAt(desired, list)), asList(getAt(live, list))];
    const hasGrown = actual.length > ours.length && ours.every((one) => actual.some((other) => equal(one, other)));
    if (getAt(desired, whole) === undefined || !hasGrown) return result;
    const writers = otherWriters(live, [whole]);
    const isPlatforms = writers.length > 0 && !writers.some((name) => name.startsWith("kubectl"));
    return isPlatforms ? setAt(result, list, actual) : result;
  }, desired);
}
