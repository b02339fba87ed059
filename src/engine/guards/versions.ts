import { ProviderError, type Reason } from "../../api/errors.js";
import { ALLOW_DOWNGRADE_ANNOTATION, isCertManager } from "../../api/kinds.js";
import type { Provider } from "../../api/provider.js";
import type { Change } from "../../apply/change.js";
import { causesRollout } from "../../apply/describe.js";
import { displayName } from "../../manifest/object.js";
import { count } from "../../util/text.js";
import { parseVersion, sameVersion } from "../../util/version.js";

export function isKubeadm({ kind, metadata }: Provider): boolean {
  return metadata.name === "kubeadm" && (kind === "BootstrapProvider" || kind === "ControlPlaneProvider");
}

/** The providers of the Cluster API repository, which share its version numbers and its rules. */
export function isReleasedWithCore(provider: Provider): boolean {
  const { kind, metadata } = provider;
  return (
    kind === "CoreProvider" || isKubeadm(provider) || (kind === "InfrastructureProvider" && metadata.name === "docker")
  );
}

/** Other providers may have limits of their own, but no release says so in a form that can be read. */
function mostMinorsAtOnce(provider: Provider): number {
  if (isCertManager(provider)) return 1;
  return isReleasedWithCore(provider) ? 3 : Infinity;
}

export function allowsDowngradeTo({ metadata }: Provider, version: string): boolean {
  return sameVersion(metadata.annotations?.[ALLOW_DOWNGRADE_ANNOTATION] ?? "", version);
}

/** Refuses a step from the committed version that providers do not support. */
export function checkVersionStep(provider: Provider, running: string | undefined, wanted = ""): void {
  const refusal = refusalOfStep(provider, running ?? "", wanted);
  if (refusal) throw new ProviderError(refusal.reason, refusal.message);
}

export function isLegalStep(provider: Provider, running: string, wanted: string): boolean {
  return !refusalOfStep(provider, running, wanted);
}

export function refusalOfStep(
  provider: Provider,
  running: string,
  wanted: string,
): { reason: Reason; message: string } | undefined {
  const [from, to] = [running, wanted].map(parseVersion);
  if (!from || !to) return undefined;
  const isEarlierSeries = to.major < from.major || (to.major === from.major && to.minor < from.minor);
  if (isEarlierSeries && !allowsDowngradeTo(provider, wanted)) {
    const remedy = `to try all the same, set the annotation ${ALLOW_DOWNGRADE_ANNOTATION}: ${wanted}`;
    const message = `${wanted} is of an earlier minor series than the running ${running}, and providers do not support downgrades; ${remedy}`;
    return { reason: "UnsupportedProviderDowngradeReason", message };
  }
  const most = mostMinorsAtOnce(provider);
  if (to.major !== from.major || to.minor - from.minor <= most) return undefined;
  const next = `v${from.major}.${from.minor + most}`;
  const message = `${running} to ${wanted} is more than ${count(most, "minor version")}; upgrade to ${next} first`;
  return { reason: "ComponentsUpgradeError", message };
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
