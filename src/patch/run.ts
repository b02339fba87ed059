import { asList, isMap, keysOf, type Json } from "../manifest/json.js";
import {
  checkObjectSize,
  COMMAND_LIMITS,
  GROWTH,
  measure,
  tooMany,
  type Extents,
  type Limits,
} from "../manifest/limits.js";
import { displayName, kindOf, refOf, type KubeObject } from "../manifest/object.js";
import { childOf } from "../manifest/path.js";
import { isCrd, schemaOf, type Schema } from "../manifest/schema/schema.js";
import { InputError, within } from "../util/errors.js";
import { spend, type Work } from "../util/work.js";
import { unknownCodeWarnings, withoutAllowed } from "./allow.js";
import { blaming } from "./blame.js";
import { outcomeWarnings } from "./checks/outcome.js";
import { misspeltRemovals } from "./checks/removals.js";
import { droppedByReplacement } from "./checks/replacements.js";
import { emptyTargetWarnings, explainNoMatch, idleWarnings } from "./checks/targeting.js";
import { warning, type Diagnostic } from "./diagnostic.js";
import { checkEntry, inEntry, listEntries, type MapPatchType, type PatchSpec } from "./entries.js";
import type { Entry, PatchStep } from "./entry.js";
import { surviving, type History } from "./history.js";
import { patchOrigin } from "./origin.js";
import type { EntryOutcome } from "./report.js";
import { selects } from "./target.js";

export interface PatchOptions {
  /** The provider's version, for `versions` ranges and the warning about pinned images. */
  version?: string;
  /** How a map in `patches` without a `type` is read. `merge` replaces lists, as cluster-api-operator does. */
  defaultType?: MapPatchType;
  /** By default, the limits of the commands. */
  limits?: Limits;
}

/** What one application costs in memory, apart from the values of its patch. */
const VALUES_PER_APPLICATION = 10;

/** One document of an entry, and the object that it was applied to, as that object was before. */
export interface PatchTrace {
  entry: Entry;
  step: PatchStep;
  object: KubeObject;
  context: { schema: Schema };
}

interface PatchRun {
  outcomes: EntryOutcome[];
  diagnostics: Diagnostic[];
  applications: PatchTrace[];
}

/** A patch failed. The applications up to and including that one often explain why. */
interface FailedPatchRun {
  error: InputError;
  applications: PatchTrace[];
}

interface RunState extends PatchRun {
  histories: readonly History[];
  extents: Extents;
  appliedValues: number;
  copiedValues: number;
  limits: Limits;
}

/**
 * Applies every entry to the objects that it selects, adding to their histories. `afterPolicies` runs between the
 * policies' entries and the Provider's own.
 */
export function* runPatches(
  histories: readonly History[],
  spec: PatchSpec,
  { version, defaultType, limits = COMMAND_LIMITS }: PatchOptions,
  afterPolicies?: () => void,
): Work<PatchRun | FailedPatchRun> {
  const run: PatchRun = { outcomes: [], diagnostics: [], applications: [] };
  const state: RunState = { ...run, histories, extents: new WeakMap(), appliedValues: 0, copiedValues: 0, limits };
  try {
    const entries = listEntries(spec).map((raw) => checkEntry(raw, defaultType));
    for (const entry of entries.filter(({ place }) => place.policy)) yield* runEntry(entry, version, state);
    yield;
    afterPolicies?.();
    for (const entry of entries.filter(({ place }) => !place.policy)) yield* runEntry(entry, version, state);
    const ofOutcome = yield* outcomeWarnings(histories, version);
    return { ...run, diagnostics: withoutAllowed([...run.diagnostics, ...ofOutcome]) };
  } catch (error) {
    if (error instanceof InputError) return { error, applications: run.applications };
    throw error;
  }
}

function* runEntry(entry: Entry, version: string | undefined, run: RunState): Work<void> {
  const skipped = { entry, objects: [], skipped: true, matched: [], changed: [] };
  const work = inEntry(entry, () => entry.appliesTo(version)) ? applyEntry(entry, run) : undefined;
  let step;
  do {
    yield;
    step = inEntry(entry, () => work?.next());
  } while (step && !step.done);
  run.outcomes.push(step?.value ?? skipped);
}

function* applyEntry(entry: Entry, run: RunState): Work<EntryOutcome> {
  const [matched, changed] = [new Map<History, string>(), new Map<History, string>()];
  const misspelt: string[] = [];
  const before = surviving(run.histories).map(({ current }) => current);
  run.diagnostics.push(...unknownCodeWarnings(entry), ...emptyTargetWarnings(entry));
  for (const [index, step] of entry.steps.entries()) {
    yield;
    spend(20 * run.histories.length);
    const candidates = surviving(run.histories);
    const objects = candidates.map(({ current }) => current);
    const crds = objects.filter(isCrd);
    const selected = candidates.filter(({ current }) => selects(step.target, current));
    if (selected.length === 0) {
      const { detail: why, word } = explainNoMatch(step.target, objects);
      const detail = (entry.steps.length > 1 ? `document ${index + 1} ` : "") + why;
      if (entry.required) throw new InputError(`is required, but ${detail}`);
      run.diagnostics.push(warning("no-match", patchOrigin(entry), detail, { word }));
    }
    spendOnStep(step, selected.length, run);
    const targets = selected.map(({ current }) => current);
    misspelt.push(...misspeltRemovals(step, targets));
    for (const history of selected) {
      const { current: object } = history;
      const name = displayName(object);
      const application = { entry, step, object, context: { schema: schemaOf(object, crds) } };
      run.applications.push(application);
      matched.set(history, name);
      if (blaming({ object: refOf(object) }, () => within(name, () => applyStep(application, history, run))))
        changed.set(history, name);
      yield;
    }
  }
  const outcome = {
    entry,
    objects: before,
    skipped: false,
    matched: [...matched.values()],
    changed: [...changed.values()],
  };
  run.diagnostics.push(...idleWarnings(outcome, misspelt));
  return outcome;
}

function spendOnStep({ body }: PatchStep, objects: number, run: RunState): void {
  if (run.limits.appliedPatchValues === Infinity) return;
  run.appliedValues += objects * (VALUES_PER_APPLICATION + measure(body as unknown as Json, run.extents).values);
  if (run.appliedValues > run.limits.appliedPatchValues)
    throw tooMany(
      "values",
      run.limits.appliedPatchValues,
      "with the patches before it, counting each for every object that it matches",
    );
}

function applyStep({ entry, step, object, context }: PatchTrace, history: History, run: RunState): boolean {
  const origin = patchOrigin(entry);
  const result = step.edit(object, {
    ...context,
    onReplaced(replacement) {
      run.diagnostics.push(...droppedByReplacement(history, origin, replacement));
    },
  });
  if (!result) {
    history.removedBy = origin;
    return true;
  }
  checkObjectSize(result, run.extents);
  spendOnResult(object, result, run);
  if (!kindOf(result)) throw new InputError("the patch removes the object's kind");
  return history.revise(origin, result);
}

/** Every result is kept, so a small edit of a large map costs a copy of that map each time. */
function spendOnResult(before: KubeObject, after: KubeObject, run: RunState): void {
  const { values, copiedValues } = run.limits;
  if (copiedValues === Infinity) return;
  if (measure(after, run.extents).values > values * GROWTH) throw tooMany("values", values * GROWTH, "after patching");
  run.copiedValues += unsharedValues(before, after);
  if (run.copiedValues > copiedValues)
    throw tooMany("values", copiedValues, "in the maps and lists that it and the patches before it change");
}

function unsharedValues(before: Json | undefined, after: Json | undefined): number {
  if (before === after || typeof after !== "object" || after === null) return 0;
  if (isMap(after))
    return keysOf(after).reduce((sum, key) => sum + 1 + unsharedValues(childOf(before, key), after[key]), 0);
  const earlier = asList(before);
  spend(after.length);
  // An insertion moves the elements behind it.
  const shift = after.length - earlier.length;
  const inside = (item: Json, i: number): number =>
    item === earlier[i - shift] ? 0 : unsharedValues(earlier[i], item);
  return after.reduce<number>((sum, item, i) => sum + 1 + inside(item, i), 0);
}
