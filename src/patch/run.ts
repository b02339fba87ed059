import { InputError, within } from "../util/errors.js";
import { checkObjectSize, measure, tooMany, type Extents } from "../manifest/limits.js";
import type { Json } from "../manifest/json.js";
import { displayName, kindOf, refOf, type KubeObject } from "../manifest/object.js";
import { isCrd, schemaOf, type Schema } from "../manifest/schema/schema.js";
import type { Work } from "../util/work.js";
import { unknownCodeWarnings, withoutAllowed } from "./allow.js";
import { blaming } from "./blame.js";
import { outcomeWarnings } from "./checks/outcome.js";
import { misspeltRemovals } from "./checks/removals.js";
import { droppedByReplacement } from "./checks/replacements.js";
import { emptyTargetWarnings, explainNoMatch, idleWarnings } from "./checks/targeting.js";
import { warning, type Diagnostic } from "./diagnostic.js";
import { checkEntry, inEntry, listEntries, type Entry, type MapPatchType, type PatchSpec } from "./entries.js";
import type { PatchStep } from "./entry.js";
import { surviving, type History } from "./history.js";
import { patchOrigin } from "./origin.js";
import type { EntryOutcome } from "./report.js";
import { selects } from "./target.js";

export interface PatchOptions {
  /** The provider's version, for `versions` ranges and the warning about pinned images. */
  version?: string;
  /** How a map in `patches` without a `type` is read. `merge` replaces lists, as cluster-api-operator does. */
  defaultType?: MapPatchType;
  /** How many values the patches may hold, each counted once for every object that it is applied to. */
  mostAppliedValues?: number;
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

export interface PatchRun {
  outcomes: EntryOutcome[];
  diagnostics: Diagnostic[];
  applications: PatchTrace[];
}

/** A patch failed. The applications up to and including that one often explain why. */
export interface FailedPatchRun {
  error: InputError;
  applications: PatchTrace[];
}

interface RunState extends PatchRun {
  histories: readonly History[];
  extents: Extents;
  appliedValues: number;
  mostAppliedValues: number;
}

/** Applies every entry to the objects that it selects, adding to their histories. */
export function* runPatches(
  histories: readonly History[],
  spec: PatchSpec,
  { version, defaultType, mostAppliedValues = Infinity }: PatchOptions,
): Work<PatchRun | FailedPatchRun> {
  const run: PatchRun = { outcomes: [], diagnostics: [], applications: [] };
  const state: RunState = { ...run, histories, extents: new WeakMap(), appliedValues: 0, mostAppliedValues };
  try {
    for (const entry of listEntries(spec).map((raw) => checkEntry(raw, defaultType))) {
      const skipped = { entry, objects: [], skipped: true, matched: [], changed: [] };
      run.outcomes.push(inEntry(entry, () => (entry.appliesTo(version) ? applyEntry(entry, state) : skipped)));
      yield;
    }
  } catch (error) {
    if (error instanceof InputError) return { error, applications: run.applications };
    throw error;
  }
  return { ...run, diagnostics: withoutAllowed([...run.diagnostics, ...outcomeWarnings(histories, version)]) };
}

function applyEntry(entry: Entry, run: RunState): EntryOutcome {
  const [matched, changed] = [new Map<History, string>(), new Map<History, string>()];
  const misspelt: string[] = [];
  const before = surviving(run.histories).map(({ current }) => current);
  run.diagnostics.push(...unknownCodeWarnings(entry), ...emptyTargetWarnings(entry));
  entry.steps.forEach((step, index) => {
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
    }
  });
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
  if (run.mostAppliedValues === Infinity) return;
  run.appliedValues += objects * (VALUES_PER_APPLICATION + measure(body as unknown as Json, run.extents).values);
  if (run.appliedValues > run.mostAppliedValues)
    throw tooMany(
      "values",
      run.mostAppliedValues,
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
  if (!kindOf(result)) throw new InputError("the patch removes the object's kind");
  return history.revise(origin, result);
}
