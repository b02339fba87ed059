// Which Providers the files and clusterctl's flags ask for, given those that the cluster has.
import {
  API_VERSION,
  CORE_PROVIDER_NAME,
  isCertManager,
  manifestLabel,
  PROVIDER_KINDS,
  type ProviderKind,
} from "../../api/kinds.js";
import { asJson, providerKey, providerTitle, type Provider } from "../../api/provider.js";
import { checkCoreName } from "../../api/validate.js";
import type { ProviderIndex } from "../../engine/provider-index.js";
import { isReady } from "../../engine/status/conditions.js";
import { wasAppliedByInit } from "../../install/field-ownership.js";
import { coreFirst } from "../../install/summary.js";
import { asText } from "../../manifest/json.js";
import { nameOf, namespaceOf, type KubeObject } from "../../manifest/object.js";
import { isDnsSubdomain } from "../../manifest/selector.js";
import { InputError } from "../../util/errors.js";
import { parseVersion, sameVersion } from "../../util/version.js";
import { FLAG_OF_KIND, type InitFlags } from "./flags.js";

export interface Named {
  kind: ProviderKind;
  name: string;
  version?: string;
}

export interface Request {
  provider: Provider;
  /** `cluster` is for a Provider that is there already, and stays as it is. */
  from: "file" | "flag" | "cluster";
  /** For one of those that a flag names, or implies: its variables still follow the environment. */
  takesVariables?: boolean;
  /** Whether the namespace is only a stand-in, until the release has named its own. */
  needsNamespace?: boolean;
}

export interface Existing {
  providers: ProviderIndex;
  /** The records of clusterctl's inventory. */
  records: readonly KubeObject[];
}

const CORE: Named = { kind: "CoreProvider", name: CORE_PROVIDER_NAME };
const DEFAULTS: Named[] = [
  CORE,
  { kind: "BootstrapProvider", name: "kubeadm" },
  { kind: "ControlPlaneProvider", name: "kubeadm" },
];
/** As the value of a flag, it turns the default of that kind off. */
const NONE = "-";

const labelOf = ({ kind, name }: Named): string => manifestLabel({ kind, metadata: { name } });

function parseNamed(kind: ProviderKind, text: string): Named {
  const [name = "", version, ...rest] = text.toLowerCase().split(":");
  if (isDnsSubdomain(name) && rest.length === 0) {
    if (version === undefined || version === "latest") return { kind, name };
    if (parseVersion(version)) return { kind, name, version: text.slice(name.length + 1) };
  }
  throw new InputError(`${JSON.stringify(text)} is neither NAME nor NAME:VERSION, such as aws:v2.11.1`);
}

export function namedByFlags(flags: InitFlags): Named[] {
  if (flags.core?.includes(NONE)) throw new InputError("the core provider cannot be left out");
  return PROVIDER_KINDS.flatMap((kind) =>
    (flags[FLAG_OF_KIND[kind]] ?? []).filter((text) => text !== NONE).map((text) => parseNamed(kind, text)),
  );
}

/** As in clusterctl, only a cluster without a core provider gets the defaults. Once they exist, they are waited for. */
function defaultsFor(flags: InitFlags, { providers, records }: Existing): Named[] {
  if (flags.filename.length > 0) return [];
  const isFirstRun = !providers.core() && !records.some((record) => nameOf(record) === CORE_PROVIDER_NAME);
  return DEFAULTS.filter(({ kind }) => !flags[FLAG_OF_KIND[kind]]).filter(
    (named) => isFirstRun || named === CORE || providers.withLabel(labelOf(named)).length > 0,
  );
}

export function requestOf(named: Named, flags: InitFlags, { providers, records }: Existing): Request {
  const { kind, name, version } = named;
  const live = providers.incumbent({ kind, metadata: { name } });
  const record = records.find((one) => nameOf(one) === labelOf(named));
  const isOurs = live !== undefined && wasAppliedByInit(asJson(live));
  // An install of ours that never got as far as its workloads may still be given another version.
  const asked = isOurs ? undefined : live?.spec?.version;
  const fixed = live?.status?.installedVersion || asked || asText(record?.version);
  if (version && fixed && !sameVersion(version, fixed))
    throw new InputError(
      `${labelOf(named)} is installed at ${fixed}; to change that, set spec.version in its Provider, and apply it or give it with -f`,
    );
  if (live && (!isOurs || isReady(live))) return { provider: live, from: "cluster", takesVariables: true };

  const target = isCertManager({ kind, metadata: { name } }) ? undefined : flags.namespace;
  const namespace = live?.metadata.namespace ?? (record ? namespaceOf(record) : target);
  const { labels, annotations } = live?.metadata ?? {};
  const metadata = { name, namespace: namespace ?? "default", labels, annotations };
  const provider = { apiVersion: API_VERSION, kind, metadata, spec: { ...live?.spec, ...(version && { version }) } };
  checkCoreName(provider);
  return { provider, from: "flag", needsNamespace: namespace === undefined };
}

/** The core provider comes first. */
export function requestsOf(inFiles: Provider[], named: Named[], flags: InitFlags, existing: Existing): Request[] {
  const requests = [
    ...inFiles.map((provider): Request => ({ provider, from: "file" })),
    ...[...named, ...defaultsFor(flags, existing)].map((one) => requestOf(one, flags, existing)),
  ];
  if (!requests.some(({ provider }) => provider.kind === "CoreProvider")) {
    const core = existing.providers.core();
    const remedy = `add one, or add --core ${CORE_PROVIDER_NAME}`;
    if (!core) throw new InputError(`neither the files nor the cluster have a CoreProvider; ${remedy}`);
    // The others will wait for it.
    requests.push({ provider: core, from: "cluster" });
  }
  const providers = coreFirst(requests.map(({ provider }) => provider));
  for (const [index, provider] of providers.entries()) {
    const label = manifestLabel(provider);
    if (providers.findIndex((other) => manifestLabel(other) === label) < index)
      throw new InputError(`${label} is named twice, and a provider can be installed only once`);
    if (existing.providers.get(providerKey(provider))?.metadata.deletionTimestamp)
      throw new InputError(`${providerTitle(provider)} is being deleted; let \`delete\` finish that first`);
  }
  return requests.sort((a, b) => providers.indexOf(a.provider) - providers.indexOf(b.provider));
}
