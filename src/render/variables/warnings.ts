import { policyOfVariable } from "../../api/provider-policy.js";
import type { ProviderSpec, References } from "../../api/provider.js";
import { getAt } from "../../manifest/path.js";
import { warning, type Diagnostic } from "../../patch/diagnostic.js";
import type { History } from "../../patch/history.js";
import { settingOrigin } from "../../patch/origin.js";
import { nearest } from "../../util/suggest.js";
import { listSome } from "../../util/text.js";
import type { ReleaseVariable } from "./list.js";
import type { VariableUse } from "./uses.js";

/**
 * A variable that is set in Git and in the Secret alike. Editing the one in Git would change nothing. A policy's
 * variable is only a default.
 */
export function variableClashes(
  { variables, publicVariables, placeholders }: References,
  spec: ProviderSpec,
): Diagnostic[] {
  const isInSecret = (name: string): boolean => variables.has(name) || Boolean(placeholders?.has(name));
  const detail = "has no effect: the Secret that spec.configSecret names has the same key, and the Secret wins";
  return [...(publicVariables?.keys() ?? [])]
    .filter((name) => isInSecret(name) && !policyOfVariable(spec, name))
    .map((name) => warning("variable-clash", settingOrigin(["spec", "variables", name]), detail));
}

/** The keys that say where a release and its images come from, and so are no variables of it. */
const SOURCE_KEY =
  /^(?:images|providers|OCI_(?:USERNAME|PASSWORD|ALLOW_PLAIN_HTTP|\w+_TOKEN)|git(?:hub|lab.access).token)$/i;
const MOST_COMPARED = 200;

const wordsOf = (name: string): string[] =>
  name
    .toUpperCase()
    .replace(/B(?:ASE)?64(?:ENCODED)?/, "")
    .match(/[A-Z\d]+/g) ?? [];

/** Providers have variables that differ only in their prefix, such as CAPA_ and CAPI_, so the first word must agree. */
function meantBy(key: string, names: readonly string[]): string | undefined {
  const words = wordsOf(key);
  const candidates = new Map(
    names.filter((name) => wordsOf(name)[0] === words[0]).map((name) => [wordsOf(name).join(""), name]),
  );
  return candidates.get(nearest(words.join(""), candidates.keys(), 2) ?? "");
}

/** The unset variables that leave a value of a rendered Secret empty. */
function emptyCredentials(uses: ReadonlyMap<History, readonly VariableUse[]>): string[] {
  const names = [...uses].flatMap(([{ current, removedBy }, ofObject]) =>
    current.kind === "Secret" && !removedBy
      ? ofObject.filter(({ isSet, path }) => !isSet && !getAt(current, path)).map(({ name }) => name)
      : [],
  );
  return [...new Set(names)];
}

/**
 * Keys of the config Secret that fill nothing. Providers often share one Secret, so that is likely a mistake only when
 * credentials stay empty, or when no key is read and one is nearly a variable's name.
 */
export function unusedSecretKeys(
  read: readonly ReleaseVariable[],
  uses: ReadonlyMap<History, readonly VariableUse[]>,
  { variables, publicVariables, placeholders = new Set(), placeholdersForMissing }: References,
): Diagnostic[] {
  const keys = new Set([...variables.keys(), ...placeholders].filter((key) => !SOURCE_KEY.test(key)));
  const names = new Set(read.map(({ name }) => name));
  const unused = [...keys].filter((key) => !names.has(key));
  if (unused.length === 0 || placeholdersForMissing) return [];
  const isUnset = (name: string): boolean => !keys.has(name) && !publicVariables?.has(name);
  const empty = emptyCredentials(uses).filter(isUnset);
  const allMiss = unused.length === keys.size;
  const candidates = (allMiss ? [...empty, ...names].filter(isUnset) : empty).slice(0, MOST_COMPARED);
  const guesses = unused.slice(0, MOST_COMPARED).flatMap((key) => {
    const meant = meantBy(key, candidates);
    return meant ? [{ key, text: `${meant} for ${key}` }] : [];
  });
  if (!allMiss && guesses.length === 0) return [];
  const clauses = [
    allMiss
      ? `fills nothing: the release reads none of its keys (${listSome(unused)})`
      : `has keys that the release does not read (${listSome(guesses.map(({ key }) => key))})`,
    ...(empty.length > 0 ? [`credentials stay empty without ${listSome(empty)}`] : []),
    ...(guesses.length > 0 ? [`did you mean ${listSome(guesses.map(({ text }) => text))}?`] : []),
  ];
  const found = warning("unused-variable", settingOrigin(["spec", "configSecret"]), clauses.join("; "));
  return [clauses.length > 1 ? found : { ...found, severity: "note" }];
}
