import { InputError, within } from "../util/errors.js";
import { checkObjectSize, type Extents } from "../manifest/limits.js";
import { displayName, kindOf, type KubeObject } from "../manifest/object.js";
import { isCrd, schemaOf } from "../manifest/schema/schema.js";
import type { Work } from "../util/work.js";
import type { EditContext } from "./dialects/dialect.js";
import { checkEntry, inEntry, listEntries, type Entry, type MapPatchType, type PatchSpec } from "./entries.js";
import type { PatchStep } from "./entry.js";
import { surviving, type History } from "./history.js";
import { misspeltRemovals } from "./checks/removals.js";
import type { EntryReport, PatchReport } from "./report.js";
import { selects } from "./target.js";
import {
  droppedByReplacement,
  EMPTY_PATCH,
  emptyTargetWarnings,
  explainNoMatch,
  outcomeWarnings,
} from "./checks/warnings.js";

export interface PatchOptions {
  /** The provider's version, for `versions` ranges and the warning about pinned images. */
  version?: string;
  /** How a map in `patches` without a `type` is read. `merge` is upstream's reading. */
  defaultType?: MapPatchType;
}

/** One document of an entry, about to be applied to one object. */
export interface Application {
  entry: Entry;
  step: PatchStep;
  object: KubeObject;
  context: Omit<EditContext, "onListReplaced">;
}

export interface RunOptions extends PatchOptions, Pick<EditContext, "impliedMaps"> {
  onApply?: (application: Application) => void;
  /** For what a field of the spec set before the patches ran. */
  onSettingWarning?: (message: string) => void;
}

/** Applies every entry to the objects that it selects, adding to their histories. */
export function* runPatches(histories: readonly History[], spec: PatchSpec, options: RunOptions): Work<PatchReport> {
  const entries = listEntries(spec).map((entry) => checkEntry(entry, options.defaultType));
  const reports = new Map<Entry, EntryReport>();
  const extents: Extents = new WeakMap();
  for (const entry of entries) {
    const { name, title, place } = entry;
    const skipped = !inEntry(entry, () => entry.appliesTo(options.version));
    const report: EntryReport = { name, title, place, skipped, matched: [], changed: [], warnings: [] };
    reports.set(entry, report);
    if (!skipped) inEntry(entry, () => applyEntry(entry, { histories, report, extents, options }));
    yield;
  }
  for (const history of histories) {
    for (const [{ entry, title }, warning] of outcomeWarnings(history, options.version)) {
      if (entry) reports.get(entry)?.warnings.push(warning);
      else options.onSettingWarning?.(`${title} ${warning.message}`);
    }
  }
  return [...reports.values()];
}

interface EntryRun {
  histories: readonly History[];
  report: EntryReport;
  extents: Extents;
  options: RunOptions;
}

function applyEntry(entry: Entry, run: EntryRun): void {
  const { report } = run;
  const [matched, changed] = [new Map<History, string>(), new Map<History, string>()];
  const misspelt: string[] = [];
  for (const message of emptyTargetWarnings(entry)) report.warnings.push({ code: "empty-target", message });
  entry.steps.forEach((step, index) => {
    const candidates = surviving(run.histories);
    const objects = candidates.map(({ current }) => current);
    const crds = objects.filter(isCrd);
    const selected = candidates.filter(({ current }) => selects(step.target, current));
    if (selected.length === 0) {
      const message = (entry.steps.length > 1 ? `document ${index + 1} ` : "") + explainNoMatch(step.target, objects);
      if (entry.required) throw new InputError(`is required, but ${message}`);
      report.warnings.push({ code: "no-match", message });
    }
    misspelt.push(
      ...misspeltRemovals(
        step,
        selected.map(({ current }) => current),
      ),
    );
    for (const history of selected) {
      const name = displayName(history.current);
      matched.set(history, name);
      if (within(name, () => applyStep(entry, step, history, crds, run))) changed.set(history, name);
    }
  });
  report.matched = [...matched.values()];
  report.changed = [...changed.values()];
  const onlyTests = ({ body }: PatchStep): boolean =>
    body.type === "json" && body.operations.length > 0 && body.operations.every(({ op }) => op === "test");
  if (entry.steps.length === 0) report.warnings.push({ code: "no-change", message: EMPTY_PATCH });
  else if (matched.size > 0 && changed.size === 0 && !entry.steps.every(onlyTests)) {
    const which = matched.size === 1 ? report.matched.join() : `the ${matched.size} objects that it matches`;
    const why =
      misspelt.length > 0 ? `it ${misspelt.shift()}` : "what it sets is already there, or what it removes is not";
    report.warnings.push({ code: "no-change", message: `changes nothing in ${which}: ${why}` });
  }
  for (const message of misspelt) report.warnings.push({ code: "similar-name", message });
}

function applyStep(entry: Entry, step: PatchStep, history: History, crds: KubeObject[], run: EntryRun): boolean {
  const origin = { title: entry.title, entry };
  const context = { schema: schemaOf(history.current, crds), impliedMaps: run.options.impliedMaps };
  run.options.onApply?.({ entry, step, object: history.current, context });
  const result = step.edit(history.current, {
    ...context,
    onListReplaced(path, before, after) {
      const message = droppedByReplacement(history, path, before, after);
      if (message) run.report.warnings.push({ code: "list-replaced", message });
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
