// What can be said of a ProviderPolicy only with all of its Providers in view.
import { policiesFor, type ProviderPolicy } from "../api/provider-policy.js";
import type { Provider } from "../api/provider.js";
import { Mask } from "../diff/mask.js";
import type { Revision } from "../engine/load/renderer.js";
import { allows } from "../patch/allow.js";
import { explainNoMatch, idleWarnings } from "../patch/checks/targeting.js";
import { formatDiagnostic, warning, type Diagnostic } from "../patch/diagnostic.js";
import { patchOrigin, settingOrigin } from "../patch/origin.js";
import type { EntryOutcome } from "../patch/report.js";
import { selects } from "../patch/target.js";
import { nearest } from "../util/suggest.js";

/** `current` is absent for a Provider that could not be rendered, which might be the one that a patch is for. */
export function checkPolicy(
  policy: ProviderPolicy,
  all: readonly { provider: Provider; current?: Revision }[],
): Diagnostic[] {
  const { name } = policy.metadata;
  const selected = all.filter(({ provider }) => policiesFor(provider, [policy]).length > 0);
  if (selected.length === 0) {
    const origin = settingOrigin(["spec", "selector"], name);
    return [{ ...warning("no-match", origin, "selects none of these Providers"), severity: "note" }];
  }
  const renders = selected.flatMap(({ current }) => current ?? []);
  if (renders.length < selected.length) return [];
  const outcomes = renders
    .flatMap((one) => one.outcomes)
    .filter(({ entry, skipped }) => entry.place.policy === name && !skipped);
  const ofEntry = (index: number): EntryOutcome[] => outcomes.filter(({ entry }) => entry.place.index === index);
  return [
    ...(policy.spec?.patches ?? []).flatMap((_, index) => idleEverywhere(ofEntry(index))),
    ...unreadVariables(policy, renders),
  ];
}

/** The warnings of `checkPolicy` as text, with secret values hidden. */
export function policyWarningLines(policies: readonly ProviderPolicy[], renders: readonly Revision[]): string[] {
  const mask = new Mask();
  for (const render of renders) mask.addSecretsOf(render.mask);
  const all = renders.map((current) => ({ provider: current.provider, current }));
  return policies
    .flatMap((policy) => checkPolicy(policy, all))
    .filter(({ severity }) => severity === "warning")
    .map((diagnostic) => mask.redact(formatDiagnostic(diagnostic)));
}

/** Judges one entry as if the objects of all Providers were one release. */
function idleEverywhere(outcomes: readonly EntryOutcome[]): Diagnostic[] {
  const entry = outcomes[0]?.entry;
  if (!entry) return [];
  const objects = outcomes.flatMap((one) => one.objects);
  const [matched, changed] = [outcomes.flatMap((one) => one.matched), outcomes.flatMap((one) => one.changed)];
  const missing =
    matched.length === 0 && entry.steps.find(({ target }) => !objects.some((one) => selects(target, one)));
  const { detail = "", word } = missing ? explainNoMatch(missing.target, objects) : {};
  const found = missing
    ? [warning("no-match", patchOrigin(entry), `in every Provider that the policy selects, it ${detail}`, { word })]
    : idleWarnings({ entry, objects, matched, changed, skipped: false }, []);
  return found.filter(({ code }) => !allows(entry, code));
}

function unreadVariables({ metadata, spec }: ProviderPolicy, renders: readonly Revision[]): Diagnostic[] {
  const given = Object.keys(spec?.variables ?? {});
  const read = renders.flatMap(({ components }) => components.variables.map(({ name }) => name));
  const unset = read.filter((name) => !given.includes(name));
  return given
    .filter((name) => !read.includes(name))
    .map((name) => {
      const meant = nearest(name, unset);
      const detail = `is read by no Provider that the policy selects${meant ? `; did you mean ${JSON.stringify(meant)}?` : ""}`;
      // Providers have variables that differ only in their prefix, and a policy may be meant for more than these.
      const isTypo = meant?.split("_")[0] === name.split("_")[0];
      const found = warning("unused-variable", settingOrigin(["spec", "variables", name], metadata.name), detail);
      return isTypo ? found : { ...found, severity: "note" };
    });
}
