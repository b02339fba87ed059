import type { KubeObject } from "../../manifest/object.js";
import { getAt, setAt, type Path } from "../../manifest/path.js";
import { isCrd } from "../../manifest/schema/schema.js";
import type { ApplySpec, Change } from "../change.js";
import { formerInstallers, kubectlManagers } from "../managed-fields/managed-fields.js";
import { ownerlessIfOptedOut } from "../prune.js";
import { withConfigRollout } from "./config-rollout.js";
import { versionsToMigrate } from "./crd-checks.js";
import { keepEquivalentPodTemplate } from "./equivalent-pods.js";
import type { PlannedObject } from "./planned-object.js";
import {
  keepLiveValue,
  keepServedFlags,
  leaveAutoscaledReplicas,
  leaveInjectedBundles,
} from "./preserve-live-fields.js";
import { keepAppendedElements } from "./shared-lists.js";

const CONVERSION_WEBHOOK = ["spec", "conversion", "webhook"];

/** All that the cluster says about one object. */
export interface LiveFacts {
  live: KubeObject | undefined;
  isAutoscaled?: boolean;
  /** The digest of the rendered Secrets and ConfigMaps that a workload's pods were started with. */
  runningConfig?: string;
  /** The fields that the server has said it does not know, and that may be left out. */
  unknownFields: readonly Path[];
}

/** A write, before the server's verdict says whether it is needed and allowed. */
export type Draft = Omit<Change, "action" | "fields">;

/** Decides the body of a write and whose fields it takes over. Every policy is applied here, so none can be skipped. */
export function decideWrite(planned: PlannedObject, facts: LiveFacts, spec: ApplySpec): Draft {
  const { entry, planCacheKey } = planned;
  const { live, unknownFields } = facts;
  const known = unknownFields.reduce((object, path) => setAt(object, path, undefined), planned.object);
  if (!live) return { object: known, entry, planCacheKey };
  const object = preserveLiveFields({ ...planned, object: known }, live, facts, spec);
  const editors = spec.driftMode(planned.object) === "Off" ? [] : kubectlManagers(live);
  const managers = [...formerInstallers(live), ...editors];
  // An injector owns the webhook's caBundle, and a CRD that keeps a part of its webhook is invalid.
  const losesWebhook = isCrd(live) && getAt(live, CONVERSION_WEBHOOK) && !getAt(object, CONVERSION_WEBHOOK);
  const takeover = losesWebhook ? { managers, inTheWay: [CONVERSION_WEBHOOK] } : { managers };
  const migrateFrom = isCrd(live) ? versionsToMigrate(object, live) : [];
  return {
    object,
    entry,
    planCacheKey,
    live,
    ...((losesWebhook || managers.length > 0) && { takeover }),
    ...(migrateFrom.length > 0 && { migrateFrom }),
  };
}

/** The render, but with the live value wherever that is someone else's to set, or means the same. */
function preserveLiveFields(planned: PlannedObject, live: KubeObject, facts: LiveFacts, spec: ApplySpec): KubeObject {
  const { entry, recorded } = planned;
  const isSameRender = recorded?.digest === entry.digest;
  const hasSameLists = isSameRender || recorded?.sharedListsDigest === entry.sharedListsDigest;
  let object = ownerlessIfOptedOut(planned.object, live);
  object = leaveAutoscaledReplicas(object, live, facts.isAutoscaled);
  object = leaveInjectedBundles(object, live);
  object = keepEquivalentPodTemplate(object, live, isSameRender);
  object = keepServedFlags(object, live, entry);
  if (hasSameLists) object = keepAppendedElements(object, live);
  for (const path of spec.ignoredPaths(planned.object)) object = keepLiveValue(object, live, path);
  return withConfigRollout(object, live, entry, { ...recorded, configDigest: facts.runningConfig });
}
