import { ON_CONFLICT, UnknownKindError } from "../../kube/errors.js";
import type { KubeObject } from "../../manifest/object.js";
import { formatPath, getAt } from "../../manifest/path.js";
import { isCrd } from "../../manifest/schema/schema.js";
import { retry } from "../../util/retry.js";
import type { ApplySpec, Change } from "../change.js";
import { CURRENT, expires, healthWhenLeftMissing, inProgress } from "../health.js";
import type { Comparison, LiveStateCache } from "../live-state.js";
import type { Observed } from "../observed.js";
import { observe } from "../observed.js";
import { ApplyError, pathsRefusedAs, problemOf } from "../problems.js";
import type { ClusterView } from "./cluster-view.js";
import { liveConfigDigest } from "./config-rollout.js";
import { definesSameApi, scopeProblems } from "./crd-checks.js";
import { decideWrite, type LiveFacts } from "./decide.js";
import { asDrift } from "./drift.js";
import { classifyDryRunError, type OwnCrd } from "./dry-run-errors.js";
import type { PlannedObject } from "./planned-object.js";
import { differsInReplicas } from "./preserve-live-fields.js";
import { estimate, verify } from "./verify.js";

export interface Planning {
  view: ClusterView;
  spec: ApplySpec;
  liveState: LiveStateCache;
  /** Set when the object has changed during each earlier attempt to plan it. */
  keepsChanging?: boolean;
}

export interface ObjectPlan {
  /** Absent when the object needs no write. */
  change?: Change;
  observed: Observed;
  /** The server's warnings about the object as we send it. */
  warnings?: string[];
  /** Why the server could not compare it with the render. */
  unverified?: string;
  /** Whether it is another owner's, and only used. */
  isShared?: boolean;
  /** For an adopted workload, the digest of the configuration that its pods were started with. */
  runningConfig?: string;
}

const NOT_CREATED = inProgress("is not created yet");
const MOST_UNKNOWN_FIELDS = 100;

/** Reads one object, decides what to write, and has the server check it. Throws ApplyError if it cannot be written. */
export function planObject(planned: PlannedObject, planning: Planning, crd?: OwnCrd): Promise<ObjectPlan> {
  return retry(
    (attempt) => readAndPlan(planned, { ...planning, keepsChanging: attempt === ON_CONFLICT.attempts }, crd),
    ON_CONFLICT,
  );
}

async function readAndPlan(planned: PlannedObject, planning: Planning, crd?: OwnCrd): Promise<ObjectPlan> {
  const { view, spec, liveState } = planning;
  const { object, entry, recorded, planCacheKey } = planned;
  const isSameRender = recorded?.digest === entry.digest;
  const classify = (change: Change | undefined): Change | undefined =>
    change && (isSameRender ? asDrift({ ...change, entry }, recorded) : { ...change, entry });

  const isOfThisRender = (comparison: Comparison): boolean => comparison.planCacheKey === planCacheKey;
  const known = liveState.trusted(entry);
  const cached = known?.comparisons.find(isOfThisRender);
  if (known && cached) return { change: classify(cached.change), observed: known.observed, warnings: cached.warnings };

  const mode = isSameRender ? spec.driftMode(object) : "Repair";
  let live: KubeObject | undefined;
  try {
    live = await view.read(entry);
  } catch (error) {
    // An object goes with its CRD. That is drift like any other deletion.
    const isLeftMissing = error instanceof UnknownKindError && mode !== "Repair";
    if (!isLeftMissing) return planUnreadable(planned, planning, classifyDryRunError(error, object, spec, crd), crd);
  }
  const owner = spec.otherOwner(entry, live);
  if (owner) return planShared(planned, live, owner, spec);
  if (!live) {
    liveState.forget(entry);
    if (isSameRender && expires(object) && !liveState.wasDeletedUnfinished(entry))
      return { observed: { health: CURRENT } };
    const observed = { health: mode === "Repair" ? NOT_CREATED : healthWhenLeftMissing(object) };
    if (mode === "Off") return { observed };
    const facts = { live, unknownFields: [] };
    const { change } = await compareWithLive(
      planned,
      facts,
      mode === "Repair" ? planning : withoutDryRuns(planning),
      crd,
    );
    return { change: classify(change), observed, warnings: change?.warnings, unverified: change?.unverified };
  }
  if (mode === "Off") return { observed: liveState.record(live, { planCacheKey }) };

  const earlier = liveState.comparisonsOf(live).find(isOfThisRender);
  if (earlier) {
    const change = classify(earlier.change && { ...earlier.change, live });
    return { change, observed: liveState.record(live), warnings: earlier.warnings };
  }
  const facts = await gatherFacts(planned, live, view);
  const comparison = await compareWithLive(planned, facts, planning, crd);
  const change = classify(comparison.change);
  // What stopped a dry run may go away without any event for this object, so that comparison is not kept.
  const kept = comparison.unverified ? undefined : { ...comparison, change: change && comparison.change };
  const { warnings, unverified } = comparison;
  return { change, observed: liveState.record(live, kept), warnings, unverified, runningConfig: facts.runningConfig };
}

/** A CRD is never deleted, so sibling providers can share one. It stays with its first owner, who alone writes it. */
function planShared(
  { object, entry }: PlannedObject,
  live: KubeObject | undefined,
  owner: string,
  spec: ApplySpec,
): ObjectPlan {
  if (isCrd(object) && !live)
    throw new ApplyError([{ type: "denied", object, message: `${owner} has yet to create it` }]);
  const isSame = live && isCrd(object) && definesSameApi(object, live);
  if (!live || !(isSame || (isCrd(object) && spec.mayShareUnlike?.(entry))))
    throw new ApplyError([{ type: "foreign", object, owner }]);
  return {
    observed: observe(live),
    isShared: true,
    warnings: isSame ? [] : [`it is left as ${owner} has it, which differs from this release's`],
  };
}

/** The change is only a guess. The writer plans the object again once what it needs has been written. */
function planUnreadable(planned: PlannedObject, { spec }: Planning, unverified: string, crd?: OwnCrd): ObjectPlan {
  const { object, entry, recorded, planCacheKey } = planned;
  const observed = { health: inProgress(`cannot be read: ${unverified}`) };
  const isSameRender = recorded?.digest === entry.digest;
  if (isSameRender && !(crd?.isChanging && spec.driftMode(object) === "Repair")) return { observed, unverified };
  const action = recorded?.digest ? "update" : "create";
  return { change: { action, object, entry, planCacheKey, fields: [], unverified }, observed, unverified };
}

function withoutDryRuns(planning: Planning): Planning {
  return { ...planning, view: { ...planning.view, client: undefined } };
}

async function gatherFacts(planned: PlannedObject, live: KubeObject, view: ClusterView): Promise<LiveFacts> {
  const { object, recorded, configs } = planned;
  const fields = isCrd(live) ? scopeProblems(object, live) : [];
  if (fields.length > 0) throw new ApplyError([{ type: "invalid", object, fields }]);
  return {
    live,
    isAutoscaled: differsInReplicas(object, live) && (await view.isAutoscaled(live)),
    runningConfig: recorded?.configDigest ?? (await liveConfigDigest(view.read, configs)),
    unknownFields: [],
  };
}

async function compareWithLive(
  planned: PlannedObject,
  facts: LiveFacts,
  planning: Planning,
  crd?: OwnCrd,
): Promise<Comparison> {
  const { view, spec } = planning;
  const { object, entry, recorded, planCacheKey } = planned;
  const isSameRender = recorded?.digest === entry.digest;
  const draft = decideWrite(planned, facts, spec);
  if (!view.client) return { planCacheKey, change: estimate(draft, isSameRender) };
  try {
    const replacement = spec.mayRecreate(object)
      ? decideWrite(planned, { ...facts, live: undefined }, spec)
      : undefined;
    const verdict = await verify(view.client, draft, {
      replacement: replacement?.object,
      keepsChanging: planning.keepsChanging,
    });
    const dropped = facts.unknownFields.map(
      (path) => `${formatPath(path)} is left out, as the server does not know it`,
    );
    const warnings = [...dropped, ...verdict.warnings];
    return { planCacheKey, change: verdict.change && { ...verdict.change, warnings }, warnings };
  } catch (error) {
    if (error instanceof ApplyError) throw error;
    const unknown = crd?.isChanging ? [] : (pathsRefusedAs("unknown-field", problemOf(error, draft.object)) ?? []);
    const mayDrop = unknown.every(
      (path) => getAt(draft.object, path) !== undefined && spec.mayDropUnknown?.(object, path),
    );
    if (unknown.length > 0 && mayDrop && facts.unknownFields.length < MOST_UNKNOWN_FIELDS)
      return compareWithLive(planned, { ...facts, unknownFields: [...facts.unknownFields, ...unknown] }, planning, crd);

    const unverified = classifyDryRunError(error, draft.object, spec, crd);
    const change = estimate(draft, isSameRender);
    // Without the server's word, only a render that was applied before counts as unchanged.
    const assumed =
      change ?? (isSameRender || spec.isPreview ? undefined : { ...draft, action: "update" as const, fields: [] });
    return { planCacheKey, change: assumed && { ...assumed, unverified }, unverified };
  }
}
