import { compare } from "../../diff/compare.js";
import type { KubeClient } from "../../kube/client.js";
import { hasCode } from "../../kube/errors.js";
import { keyOf, resourceVersionOf, type KubeObject } from "../../manifest/object.js";
import { isCrd, schemaOf } from "../../manifest/schema/schema.js";
import type { Change, ApplySpec } from "../change.js";
import { preserveLiveFields } from "./preserve-live-fields.js";
import { liveConfigDigest, withConfigRollout } from "./config-rollout.js";
import { crdProblems } from "./crd-checks.js";
import { ailmentWhenMissing } from "../health.js";
import type { InventoryEntry } from "../inventory.js";
import { formerInstallers, isAppliedByUs, kubectlManagers, otherWriters } from "../managed-fields/managed-fields.js";
import type { LiveStateCache } from "../live-state.js";
import { changesUnder, checkReplacement, predictUpdate } from "./predict.js";
import { alwaysKeptReason, ownerlessIfOptedOut } from "../prune.js";
import { immutablePaths, refusalFor, ApplyError } from "../problems.js";
import { withoutServerFields } from "./normalize.js";

/** One rendered object on its way through the plan. */
export interface PlannedObject {
  object: KubeObject;
  entry: InventoryEntry;
  /** Its entry so far. Planning fills in what an adopted workload runs with. */
  recorded: InventoryEntry | undefined;
  signature: string;
  configs: KubeObject[];
}

export interface Planning {
  client: KubeClient;
  intent: ApplySpec;
  liveState: LiveStateCache;
}

const MOST_READS = 5;

/** Undefined when the object needs no write. */
export async function planObject(subject: PlannedObject, planning: Planning): Promise<Change | undefined> {
  for (let reads = 1; ; reads++) {
    try {
      return await readAndPlan(subject, planning);
    } catch (error) {
      if (!(error instanceof ChangedMeanwhile || hasCode(error, 409)) || reads === MOST_READS) throw error;
    }
  }
}

class ChangedMeanwhile extends Error {
  override message = "an object keeps changing while it is being compared";
}

export function baseChange({ object, entry, signature }: PlannedObject): Omit<Change, "action"> {
  return { object, entry, signature, fields: [] };
}

async function readAndPlan(subject: PlannedObject, planning: Planning): Promise<Change | undefined> {
  const { client, intent, liveState } = planning;
  const { object, entry, recorded, signature } = subject;
  if (liveState.stillAgrees(keyOf(entry), signature)) return undefined;
  const live = await client.get(entry);
  const owner = intent.otherOwner(entry, live);
  if (owner) throw new ApplyError([{ type: "foreign", object, owner }]);

  const isSameRender = recorded?.digest === entry.digest;
  const mode = isSameRender ? intent.driftMode(object) : "Repair";
  if (!live) {
    liveState.recordMissing(keyOf(entry), ailmentWhenMissing(object));
    if (mode === "Off") return undefined;
    if (mode === "Repair") await client.apply(object, { dryRun: true, metadataOnly: true });
    return { ...baseChange(subject), action: "create", ...(isSameRender && { driftedBy: [] }) };
  }
  const isSettled = mode === "Off" || liveState.agreesButForStatus(live, signature);
  const change = isSettled ? undefined : await planUpdate(subject, live, planning);
  liveState.record(live, change ? undefined : signature);
  if (!change || !isSameRender || change.action === "adopt") return change;
  return {
    ...change,
    driftedBy: otherWriters(
      live,
      change.fields.map(({ path }) => path),
    ),
  };
}

async function planUpdate(
  subject: PlannedObject,
  live: KubeObject,
  { client, intent }: Planning,
): Promise<Change | undefined> {
  const { entry, configs } = subject;
  const problems = isCrd(live) ? crdProblems(subject.object, live) : [];
  if (problems.length > 0) throw new ApplyError([{ type: "invalid", object: subject.object, fields: problems }]);
  if (configs.length > 0 && !subject.recorded?.configDigest) {
    const { digest, ...identity } = entry;
    subject.recorded = { ...identity, ...subject.recorded, configDigest: await liveConfigDigest(client, configs) };
  }
  const conceded = await preserveLiveFields(
    client,
    ownerlessIfOptedOut(subject.object, live),
    live,
    intent.ignoredPaths(subject.object),
  );
  const object = withConfigRollout(conceded, live, entry.configDigest, subject.recorded?.configDigest);
  const installers = formerInstallers(live);
  const editors = intent.driftMode(subject.object) === "Off" ? [] : kubectlManagers(live);
  const change = { ...baseChange(subject), object, live };
  try {
    const { result, takeover } = await predictUpdate(client, object, live, [...installers, ...editors]);
    if (resourceVersionOf(result) !== resourceVersionOf(live)) throw new ChangedMeanwhile();
    const fields = compare(withoutServerFields(live), withoutServerFields(result), schemaOf(live));
    if (fields.length > 0) return { ...change, action: "update", fields, takeover };
    return installers.length > 0 || !isAppliedByUs(live) ? { ...change, action: "adopt", takeover } : undefined;
  } catch (error) {
    const paths = immutablePaths(refusalFor(error, object));
    if (!paths) throw error;
    const fields = changesUnder(paths, object, live);
    if (alwaysKeptReason(entry) || !intent.mayRecreate(subject.object)) {
      throw new ApplyError([{ type: "immutable", object: subject.object, changes: fields, paths }]);
    }
    await checkReplacement(client, subject.object);
    return { ...change, object: subject.object, action: "recreate", fields };
  }
}
