import { ProviderError, withReason } from "../../api/errors.js";
import type { Provider, References } from "../../api/provider.js";
import { Mask } from "../../diff/mask.js";
import { fileTooLarge, GROWTH, measure, tooMany, type Extents, type Limits } from "../../manifest/limits.js";
import type { KubeObject } from "../../manifest/object.js";
import { isCrd } from "../../manifest/schema/schema.js";
import { readComponents, type Components, type PolicyManifests } from "../../render/components.js";
import { renderComponents, type RenderContext, type Rendered } from "../../render/render.js";
import { flatMapping, limitingWork, type Work } from "../../util/work.js";

/** A render, with what keeps its secret values out of any text about it. Its warnings are already redacted. */
export interface MaskedRender extends Rendered {
  /** The values of the config Secret, and the texts that were made from them. */
  secrets: string[];
  mask: Mask;
}

/** Runs a step, and hides secret values in whatever it throws. */
function* redactingErrors<T>(mask: Mask, step: Work<T>): Work<T> {
  try {
    return yield* step;
  } catch (error) {
    for (let link = error; link instanceof Error; link = link.cause) {
      link.message = mask.redact(link.message);
      link.stack = mask.redact(link.stack ?? "");
    }
    throw error;
  }
}

export function parseComponents(
  text: string,
  references: References,
  limits?: Limits,
  ofPolicies?: readonly PolicyManifests[],
): Work<Components> {
  return redactingErrors(
    new Mask().addSecrets(references.variables.values()),
    limitingWork(readComponents(text, references, limits, ofPolicies), limits),
  );
}

function* renderWithinLimits(components: Components, provider: Provider, context: RenderContext): Work<Rendered> {
  try {
    return yield* limitingWork(renderComponents(components, provider, context), context.limits);
  } catch (error) {
    // The limit on work may be passed anywhere, also between the steps that give a reason of their own.
    throw withReason("ComponentsCustomizationError", error);
  }
}

/** `formerSecrets` are masked too, since live objects may still hold them. */
export function* renderMasked(
  provider: Provider,
  components: Components,
  context: RenderContext,
  formerSecrets: readonly string[] = [],
): Work<MaskedRender> {
  const secrets = [...context.references.variables.values(), ...components.derivedSecrets];
  const mask = new Mask().addSecrets([...secrets, ...formerSecrets]);
  mask.addSecretsIn(components.items.map(({ object }) => object));
  const rendered = yield* redactingErrors(mask, renderWithinLimits(components, provider, context));
  mask.addSecretsIn(rendered.objects);
  for (const [key, fields] of rendered.variableFields) mask.addVariableFields(key, fields);
  const report: Rendered["report"] = [];
  for (const entry of rendered.report) {
    const warnings = yield* flatMapping(entry.warnings, (one) => [{ ...one, message: mask.redact(one.message) }]);
    report.push({ ...entry, warnings });
  }
  const warnings = yield* flatMapping(rendered.warnings, (text) => [mask.redact(text)]);
  return { ...rendered, report, warnings, secrets, mask };
}

/** Successive renders share the subtrees that no patch touched, so those are measured once. */
const extents: Extents = new WeakMap();

/** A small patch can make every object large. They share its memory only until the server sends them back. */
export function checkRenderSize(objects: readonly KubeObject[], limits: Limits): void {
  const { bytes, values } = measure([...objects], extents);
  const [mostBytes, mostValues] = [limits.bytes * GROWTH, limits.values * GROWTH];
  if (bytes > mostBytes || values > mostValues) {
    const { message } = bytes > mostBytes ? fileTooLarge("", mostBytes) : tooMany("values", mostValues);
    throw new ProviderError("ComponentsPatchError", `the release after patching: ${message}`);
  }
  const others = objects.filter((object) => !isCrd(object));
  if (measure(others, extents).values <= limits.valuesOutsideCrds) return;
  const { message } = tooMany("values", limits.valuesOutsideCrds, "outside its CRDs");
  throw new ProviderError("ComponentsFetchError", `the rendered release: ${message}`);
}

/** Without a cluster there is no uid to refer to, so the objects get no ownerReferences. */
export function withoutUid(provider: Provider): Provider {
  return { ...provider, metadata: { ...provider.metadata, uid: undefined } };
}
