// A takeover never puts a default or an empty value over a different live one, which may be the only copy.
import { ProviderError } from "../../api/errors.js";
import { ALLOW_RESET_ANNOTATION } from "../../api/kinds.js";
import type { Provider } from "../../api/provider.js";
import type { Change, Plan } from "../../apply/change.js";
import { hasApplied } from "../../apply/inventory.js";
import { asList, asText } from "../../manifest/json.js";
import { displayName, keyOf, objectKey, type KubeObject, type ObjectRef } from "../../manifest/object.js";
import { getAt, scalarText } from "../../manifest/path.js";
import type { History } from "../../patch/history.js";
import type { VariableUse } from "../../render/variables/uses.js";
import { listSome } from "../../util/text.js";
import type { Revision } from "../load/renderer.js";

/** Throws if the first write to an object that exists already would reset a variable that the Provider does not set. */
export function checkNoVariableReset(
  provider: Provider,
  revision: Revision,
  plan: Plan,
  inventory: readonly ObjectRef[],
): void {
  // Without the config Secret, a preview cannot tell which variables are unset.
  if (revision.inputs.references.placeholdersForMissing) return;
  const { metadata, status = {} } = provider;
  const ours = new Set(status.history || hasApplied(status.inventory) ? inventory.map(keyOf) : []);
  const allowed = (metadata.annotations?.[ALLOW_RESET_ANNOTATION] ?? "").split(/[\s,]+/);
  const resets = plan.changes.flatMap((change) => {
    const isTakeover = change.live && change.fields.length > 0 && !ours.has(keyOf(change.entry));
    const history = isTakeover && revision.histories.find(({ current }) => objectKey(current) === keyOf(change.entry));
    const unset = ((history && revision.variables.get(history)) || []).filter(({ isSet }) => !isSet);
    return unset
      .filter((use) => history && !allowed.includes(use.name) && isReset(use, history, change))
      .map(({ name }) => ({ name, object: displayName(change.entry) }));
  });
  if (resets.length === 0) return;
  const [names, objects] = [resets.map(({ name }) => name), resets.map(({ object }) => object)].map((all) => [
    ...new Set(all),
  ]);
  const message =
    `the Provider has no value for ${listSome(names ?? [])}, so taking over ${listSome(objects ?? [])} would put a default over a different live value. ` +
    "Set each to its live value in the Secret that spec.configSecret names, in spec.variables or, for init, in the environment. " +
    `To let the default win, set the annotation ${ALLOW_RESET_ANNOTATION}: ${names?.join(",")}`;
  throw new ProviderError("ComponentsFetchError", message);
}

function isReset(use: VariableUse, history: History, { object, live = {} }: Change): boolean {
  const released = history.revisions[0]?.object ?? {};
  const [rendered, wanted, actual] = [released, object, live].map((one) => valueIn(one, use, released));
  // Where a patch or a setting has changed the value, that is the user's word.
  const isDefault = rendered === wanted;
  return isDefault && Boolean(actual) && actual?.toLowerCase() !== wanted?.toLowerCase();
}

/** What stands where the variable does in the release. */
function valueIn(object: KubeObject, { path, flag, key }: VariableUse, released: KubeObject): string {
  const [top, name] = path;
  if (object.kind === "Secret" && top === "stringData" && !object.stringData)
    return partOf(Buffer.from(asText(getAt(object, ["data", name ?? ""])), "base64").toString(), key);
  // The elements of a list may have moved, so they are found by their names or their flags.
  const named = path.map((step, depth) => {
    const elementName = typeof step === "number" && asText(getAt(released, [...path.slice(0, depth + 1), "name"]));
    return elementName ? { name: elementName } : step;
  });
  const value =
    flag && typeof path.at(-1) === "number"
      ? asList(getAt(object, named.slice(0, -1))).findLast((argument) => asText(argument).startsWith(flag))
      : getAt(object, named);
  return partOf(scalarText(value ?? ""), key);
}

/** Of a text such as `--feature-gates=A=true,B=false`, the value that follows `key`. */
function partOf(text: string, key: string | undefined): string {
  if (!key) return text;
  for (let at = text.indexOf(key); at !== -1; at = text.indexOf(key, at + 1))
    if (!/[\w.-]/.test(text[at - 1] ?? "")) return /^[^,\n]*/.exec(text.slice(at + key.length))?.[0] ?? "";
  return "";
}
