import { policyOfVariable } from "../api/provider-policy.js";
import type { Revision } from "../engine/load/renderer.js";
import { warning, type Diagnostic } from "../patch/diagnostic.js";
import { settingOrigin } from "../patch/origin.js";
import { nearest } from "../util/suggest.js";
import { listSome } from "../util/text.js";
import { atField } from "./provider-set.js";

/** Says which values a render had to do without, so that nobody takes it for the real one. */
export function placeholderNotes({ provider, inputs, components }: Revision): Diagnostic[] {
  const { opaqueSecret, isSecretAbsent, placeholdersForMissing } = inputs.references;
  const name = provider.spec?.configSecret?.name;
  const isUnread = isSecretAbsent || (opaqueSecret && (placeholdersForMissing || components.placeholders.length > 0));
  if (!isUnread) return [];
  const clauses = [
    opaqueSecret ? `the values of ${opaqueSecret.form} ${name} cannot be read` : `Secret ${name} was not read`,
    ...(components.placeholders.length > 0 ? [`placeholders stand for ${listSome(components.placeholders)}`] : []),
    ...(placeholdersForMissing ? ["variables with a default are taken to keep it"] : []),
  ];
  return [atField(["spec", "configSecret"], "note", "unverified", clauses.join("; "))];
}

/** Providers often share one list of variables, so a name that the release does not read is a warning only as a likely typo. */
export function unusedVariables({ provider, components, version }: Revision): Diagnostic[] {
  const given = Object.keys(provider.spec?.variables ?? {});
  const read = components.variables.map(({ name }) => name);
  const unset = read.filter((name) => !given.includes(name));
  return given
    .filter((name) => !read.includes(name) && !policyOfVariable(provider.spec, name))
    .map((name) => {
      const meant = nearest(name, unset);
      const origin = settingOrigin(["spec", "variables", name]);
      const detail = `is not read by release ${version}`;
      if (meant) return warning("unused-variable", origin, `${detail}; did you mean ${JSON.stringify(meant)}?`);
      return { ...warning("unused-variable", origin, detail), severity: "note" };
    });
}
