import type { Provider } from "../../api/provider.js";
import { displayName, kindOf } from "../../manifest/object.js";
import { sameVersion } from "../../util/version.js";
import { checkStep } from "../refusals.js";
import type { CrdChange } from "./crds.js";
import type { Transition } from "./transition.js";

/** Whether reverting the change in Git brings back what ran before. */
export interface Revert {
  /** `until-commit` means: until the new pods have been ready for the stabilization window. */
  undoes: "yes" | "until-commit" | "no";
  /** What closes the way back. */
  because: ("storage-version" | "downgrade" | "namespace")[];
  /** The stabilization window, where it matters. */
  window?: string;
  /** New CRDs, which the operator never deletes. */
  leavesBehind: string[];
  /** Deleted volume claims, which come back empty. */
  losesDataOf: string[];
}

const DEFAULT_WINDOW = "3m";

export function revertOf(
  provider: Provider,
  { from, to }: { from?: string; to?: string },
  transitions: readonly Transition[],
  crds: readonly CrdChange[],
  losesNamespace: boolean,
): Revert {
  const { staged = true, stabilizationWindow = DEFAULT_WINDOW } = provider.spec?.rollout ?? {};
  const isNewVersion = from !== undefined && to !== undefined && !sameVersion(from, to);
  const movesStorage = crds.some(({ storage }) => storage);
  const needsDowngrade = isNewVersion && checkStep(provider, to, from).some(({ code }) => code === "downgrade");
  const because: Revert["because"] = [];
  if (movesStorage) because.push("storage-version");
  if (needsDowngrade) because.push("downgrade");
  const lasting = {
    because,
    leavesBehind: crds.filter(({ isNew }) => isNew).map(({ name }) => name),
    losesDataOf: transitions
      .filter(({ object, after, isRecreated }) => kindOf(object) === "PersistentVolumeClaim" && (!after || isRecreated))
      .map(({ object }) => displayName(object)),
  };
  if (losesNamespace) return { undoes: "no", ...lasting, because: [...because, "namespace"] };
  if (because.length === 0) return { undoes: "yes", ...lasting };
  // Only a change of version waits for the window, and only a staged rollout holds the storage version back.
  const isHeldBack = isNewVersion && (staged || !movesStorage);
  return isHeldBack
    ? { undoes: "until-commit", window: stabilizationWindow, ...lasting }
    : { undoes: "no", ...lasting };
}
