// The rules for the versions of Providers that share a cluster. The operator, `lint`, `diff` and `plan` all ask here.
import { isCertManager } from "../../api/kinds.js";
import { coreAccepts, CURRENT_CONTRACT } from "../../api/metadata.js";
import { providerKey, providerTitle, type Provider } from "../../api/provider.js";
import { parseVersion, sameVersion } from "../../util/version.js";
import { isKubeadm } from "./versions.js";

/** A Provider at the version that it runs, or would run. A contract that is undefined fits any other. */
export interface Versioned {
  provider: Provider;
  version: string;
  contract: string | undefined;
}

export interface Misfit {
  rule: "contract" | "kubeadm";
  /** The dependent, and then the one that it depends on. */
  providers: [Provider, Provider];
  message: string;
}

/** The first core that no longer serves the v1beta1 API, and so takes providers of its own contract only. */
const END_OF_TOLERANCE = { major: 1, minor: 16 };

/** A Provider at what its status says is installed; nothing before its first install. */
export function asRunning(provider: Provider): Versioned[] {
  const { installedVersion: version, contract } = provider.status ?? {};
  return version ? [{ provider, version, contract }] : [];
}

/** The pairs of Providers that do not work together at these versions. */
export function misfitsOf(set: readonly Versioned[]): Misfit[] {
  const core = set.find(({ provider }) => provider.kind === "CoreProvider");
  const [bootstrap, controlPlane] = ["BootstrapProvider", "ControlPlaneProvider"].map((kind) =>
    set.find(({ provider }) => provider.kind === kind && isKubeadm(provider)),
  );
  return [
    ...(core ? set.flatMap((one) => (one.provider.kind === "CoreProvider" ? [] : contractMisfit(one, core))) : []),
    ...(bootstrap && controlPlane ? kubeadmMisfit(controlPlane, bootstrap) : []),
  ];
}

/** The misfits that a change is refused for. A pair that breaks a rule already only gets a warning, and may still move. */
export function misfitsBroughtIn(before: readonly Versioned[], after: readonly Versioned[]): Misfit[] {
  const known = new Set(misfitsOf(before).map(misfitKey));
  return misfitsOf(after).filter((misfit) => !known.has(misfitKey(misfit)));
}

/** The same for one rule and one pair, whatever their versions. */
export function misfitKey({ rule, providers }: Misfit): string {
  return [rule, ...providers.map(providerKey)].join(" ");
}

/** An upgrade rolls from the lowest rank to the highest, and goes back in reverse. Equal ranks roll side by side. */
export function rollRank(provider: Provider): number {
  if (isCertManager(provider)) return 0;
  return provider.kind === "CoreProvider" ? 1 : 2;
}

const named = ({ provider, version }: Versioned): string => `${providerTitle(provider)} ${version}`;

function contractMisfit(dependent: Versioned, core: Versioned): Misfit[] {
  const [own, cores] = [dependent.contract, core.contract];
  if (!own || !cores || own === cores) return [];
  const misfit = (message: string): Misfit[] => [
    { rule: "contract", providers: [dependent.provider, core.provider], message },
  ];
  const { name } = dependent.provider.metadata;
  if (!coreAccepts(cores, own))
    return misfit(
      `${named(dependent)} has contract ${own}, which does not work with contract ${cores} of ${named(core)}; ` +
        `give the core a version with contract ${own}, or ${name} one with contract ${cores}`,
    );
  const { major, minor } = END_OF_TOLERANCE;
  const version = parseVersion(core.version);
  if (version?.major !== major || version.minor < minor) return [];
  return misfit(
    `${named(dependent)} has contract ${own}, which ${named(core)} no longer accepts; ` +
      `give ${name} a version with contract ${CURRENT_CONTRACT}, or keep the core below v${major}.${minor}`,
  );
}

function kubeadmMisfit(controlPlane: Versioned, bootstrap: Versioned): Misfit[] {
  if (sameVersion(controlPlane.version, bootstrap.version)) return [];
  const message =
    `${named(controlPlane)} needs the kubeadm bootstrap provider at its own version, not ${named(bootstrap)}; ` +
    "give both the same spec.version";
  return [{ rule: "kubeadm", providers: [controlPlane.provider, bootstrap.provider], message }];
}
