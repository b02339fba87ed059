import { ProviderError } from "../../api/errors.js";
import { ALLOW_DOWNGRADE_ANNOTATION } from "../../api/kinds.js";
import type { Provider } from "../../api/provider.js";
import type { Change } from "../../apply/change.js";
import { causesRollout } from "../../apply/describe.js";
import { displayName } from "../../manifest/object.js";
import { parseVersion, sameVersion } from "../../util/version.js";

const MOST_MINOR_STEPS = 3;

export function allowsDowngradeTo({ metadata }: Provider, version: string): boolean {
  return sameVersion(metadata.annotations?.[ALLOW_DOWNGRADE_ANNOTATION] ?? "", version);
}

/** Refuses a step from the committed version that providers do not support. */
export function checkVersionStep(provider: Provider, running: string | undefined, wanted = ""): void {
  const [from, to] = [running, wanted].map((version) => parseVersion(version ?? ""));
  if (!from || !to) return;
  const isEarlierSeries = to.major < from.major || (to.major === from.major && to.minor < from.minor);
  if (isEarlierSeries && !allowsDowngradeTo(provider, wanted)) {
    const remedy = `to try all the same, set the annotation ${ALLOW_DOWNGRADE_ANNOTATION}: ${wanted}`;
    const message = `${wanted} is of an earlier minor series than the running ${running}, and providers do not support downgrades; ${remedy}`;
    throw new ProviderError("UnsupportedProviderDowngradeReason", message);
  }
  const isClusterApi = provider.kind === "CoreProvider" || provider.metadata.name === "kubeadm";
  const hasLimit = isClusterApi && from.compare("1.10.0") >= 0 && to.major === from.major;
  if (hasLimit && to.minor - from.minor > MOST_MINOR_STEPS) {
    const next = `v${from.major}.${from.minor + MOST_MINOR_STEPS}`;
    const message = `${running} to ${wanted} is more than ${MOST_MINOR_STEPS} minor versions; upgrade to ${next} first`;
    throw new ProviderError("ComponentsUpgradeError", message);
  }
}

/** For a Provider that lost its status and names no version: its workloads may run one that it cannot tell. */
export function checkNoBlindUpgrade(newest: string, changes: readonly Change[]): void {
  const running = changes.find(
    (change) => causesRollout(change) && change.fields.some(({ path }) => path.at(-1) === "image"),
  );
  if (!running) return;
  const message = `${displayName(running.entry)} runs already, with another image than that of the newest version, ${newest}; set spec.version to the one that should run`;
  throw new ProviderError("ComponentsUpgradeError", message);
}
