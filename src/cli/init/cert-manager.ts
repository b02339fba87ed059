// Whether `init` creates the Provider of cert-manager, and at which version.
import { existsSync } from "node:fs";
import { dirname } from "node:path";
import { CERT_MANAGER, CLUSTERCTL_LABEL, GROUP, manifestLabel, PROVIDER_LABEL } from "../../api/kinds.js";
import { providerTitle, type Provider } from "../../api/provider.js";
import {
  CERT_MANAGER_PROVIDER,
  CERTIFICATE_CRD,
  controllersOf,
  versionToAdopt,
} from "../../engine/guards/cert-manager.js";
import type { KubeClient } from "../../kube/client.js";
import { asMap, asText } from "../../manifest/json.js";
import { labelOf, refOf, type KubeObject } from "../../manifest/object.js";
import { scalarText } from "../../manifest/path.js";
import { testedKubernetes } from "../../review/plan/kubernetes-ranges.js";
import { withVersion } from "../../review/provider-set.js";
import { listedAddress } from "../../source/address.js";
import type { ClusterctlConfig } from "../../source/clusterctl-config.js";
import { listFolder, localHome } from "../../source/store/local-repository.js";
import { mapSeveral } from "../../util/concurrency.js";
import { parseDuration } from "../../util/duration.js";
import { InputError, within } from "../../util/errors.js";
import { didYouMean } from "../../util/suggest.js";
import { isStable, newestFirst, parseVersion } from "../../util/version.js";
import { serverVersion } from "../cluster.js";
import { warn } from "../output/terminal.js";
import type { Progress } from "../wait/progress.js";
import type { Preparing } from "./prepare.js";
import { requestOf, type Request } from "./requests.js";

/** The last known patch of each series whose Kubernetes versions are known. */
const KNOWN_VERSIONS = ["v1.21.1", "v1.20.2", "v1.19.6"];
const KEYS = ["url", "version", "timeout", "externallyprovisioned"];
/** An earlier `init` kept the version in this label of the Namespace, until it had written the last object. */
const INSTALLING = `${GROUP}/installing-cert-manager`;
const CLUSTERCTL_CORE = `${CLUSTERCTL_LABEL}/core`;

/** The section `cert-manager` of clusterctl.yaml. Its `url` is read where all sources are. */
export interface CertManagerSettings {
  version?: string;
  timeoutMs?: number;
  isExternal: boolean;
}

export function certManagerSettings({ file }: ClusterctlConfig, flag?: string): CertManagerSettings {
  const section = asMap(file[CERT_MANAGER]);
  const unknown = Object.keys(section).filter((key) => !KEYS.includes(key));
  warn(unknown.map((key) => `clusterctl.yaml: ${CERT_MANAGER}.${key} is not used${didYouMean(key, KEYS)}`));
  const version = flag ?? (asText(section.version) || undefined);
  if (version !== undefined && !parseVersion(version))
    throw new InputError(`${CERT_MANAGER}: ${JSON.stringify(version)} is not a version such as ${KNOWN_VERSIONS[0]}`);
  return within(`clusterctl.yaml: ${CERT_MANAGER}`, () => {
    const external = scalarText(section.externallyprovisioned ?? false);
    if (!/^(?:true|false)$/i.test(external)) throw new InputError("externallyProvisioned must be true or false");
    const timeoutMs = section.timeout ? Math.ceil(parseDuration(scalarText(section.timeout))) : undefined;
    if (timeoutMs !== undefined && timeoutMs <= 0) throw new InputError("timeout must be longer than zero");
    return { version, timeoutMs, isExternal: /true/i.test(external) };
  });
}

/** The newest stable version that supports this minor of Kubernetes or, failing that, the one that comes nearest. */
export function versionForKubernetes(provider: Provider, versions: string[], minor: number): string | undefined {
  // A series that is not in the table may well fit, so it comes before one that is known not to.
  const distance = (version: string): number => {
    const range = testedKubernetes(provider, version);
    return range ? Math.max(range.lowest - minor, minor - range.highest, 0) : 0.5;
  };
  const ranked = newestFirst(versions, String, { stableFirst: true });
  const stable = ranked.filter(isStable);
  return (stable.length > 0 ? stable : ranked).sort((a, b) => distance(a) - distance(b))[0];
}

/** The versions to choose from: those in a local repository, the one that an address names, or the known ones. */
function versionsOffered(provider: Provider, { flags, clusterctl }: Preparing): string[] {
  if (flags.releases) return listFolder(localHome(flags.releases, provider));
  const address = listedAddress(provider, clusterctl);
  const named = address?.location.split("/").at(-2) ?? "";
  if (parseVersion(named)) return [named];
  return address?.type === "file" ? listFolder(dirname(dirname(address.location))) : KNOWN_VERSIONS;
}

async function withDefaultVersion(request: Request, context: Preparing, asked?: string): Promise<Request> {
  const { client, flags } = context;
  const { provider, from } = request;
  if (from !== "flag" || provider.spec?.version || (await versionToAdopt(client, provider))) return request;
  if (flags.releases && !existsSync(localHome(flags.releases, provider))) {
    const file = `${localHome(flags.releases, provider)}/VERSION/${CERT_MANAGER}.yaml`;
    throw new InputError(`${CERT_MANAGER}: the cluster has none, and there is no ${file}`);
  }
  const minor = parseInt((await serverVersion(client)).split(".")[1] ?? "");
  const version = asked ?? versionForKubernetes(provider, versionsOffered(provider, context), minor);
  const range = testedKubernetes(provider, version ?? "");
  if (range && (minor < range.lowest || minor > range.highest))
    warn([
      `${CERT_MANAGER} ${version} supports Kubernetes 1.${range.lowest} to 1.${range.highest}, and this is 1.${minor}`,
    ]);
  return version ? { ...request, provider: withVersion(provider, version) } : request;
}

async function markedNamespaces(client: KubeClient, labelSelector: string): Promise<KubeObject[]> {
  return (await client.list({ apiVersion: "v1", kind: "Namespace" }, { labelSelector })).items;
}

/** A deleted Provider leaves its CRDs, and those alone are no cert-manager. */
async function isInstalled(client: KubeClient): Promise<boolean> {
  const crd = await client.get(CERTIFICATE_CRD, { metadataOnly: true });
  if (!crd || labelOf(crd, PROVIDER_LABEL) !== manifestLabel(CERT_MANAGER_PROVIDER)) return crd !== undefined;
  return (await controllersOf(client)).length > 0;
}

/** `given` is the request of a file or a flag. Undefined when cert-manager is somebody else's, or nothing calls for it. */
export async function certManagerRequest(
  { given, isNeeded, settings }: { given: Request | undefined; isNeeded: boolean; settings: CertManagerSettings },
  context: Preparing,
  progress: Progress,
): Promise<Request | undefined> {
  const { client, flags, providers } = context;
  const without = (why: string): undefined => void progress.say(CERT_MANAGER, why);
  if (settings.isExternal && given)
    throw new InputError(
      `${CERT_MANAGER} is asked for as a Provider, but clusterctl.yaml says it is externallyProvisioned`,
    );
  if (settings.isExternal) return without("is externallyProvisioned, so it is not installed");
  if (given) return withDefaultVersion(given, context, settings.version);

  const live = providers.incumbent(CERT_MANAGER_PROVIDER);
  if (live?.metadata.deletionTimestamp)
    throw new InputError(`${providerTitle(live)} is being deleted; let \`delete\` finish that first`);
  const [interrupted] = await markedNamespaces(client, INSTALLING);
  const version = live?.status?.installedVersion
    ? undefined
    : (settings.version ?? (interrupted && labelOf(interrupted, INSTALLING)));
  if (!live && !interrupted) {
    if (await isInstalled(client)) return without("is there already, and stays as it is");
    const isOffered = flags.releases && existsSync(localHome(flags.releases, CERT_MANAGER_PROVIDER));
    if (!isNeeded && !isOffered && !version) return without("no provider needs it");
  }
  const request = requestOf({ kind: "AddonProvider", name: CERT_MANAGER, version: live && version }, flags, {
    providers,
    records: [],
  });
  return interrupted && version && !live
    ? { ...request, provider: withVersion(request.provider, version) }
    : withDefaultVersion(request, context, version);
}

/** clusterctl upgrades a cert-manager of which any object has its label, and no Provider renders the Namespace. */
export async function unmarkNamespace(client: KubeClient): Promise<void> {
  const marked = await mapSeveral([INSTALLING, `${CLUSTERCTL_CORE}=${CERT_MANAGER}`], (one) =>
    markedNamespaces(client, one),
  );
  for (const namespace of marked.flat())
    await client.mergePatch(refOf(namespace), {
      metadata: { labels: { [INSTALLING]: null, [CLUSTERCTL_CORE]: null } },
    });
}
