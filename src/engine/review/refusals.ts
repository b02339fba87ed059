import { ProviderError } from "../../api/errors.js";
import { providerKey, providerTitle, type Provider } from "../../api/provider.js";
import { asText } from "../../manifest/json.js";
import { displayName, groupKindOf, namespaceOf, refOf, type KubeObject } from "../../manifest/object.js";
import { getAt } from "../../manifest/path.js";
import type { Diagnostic } from "../../patch/diagnostic.js";
import { hasPlaceholder } from "../../render/variables/placeholders.js";
import { listSome } from "../../util/text.js";
import { checkContract, checkOnlyOne } from "../guards/peers.js";
import { checkVersionStep } from "../guards/versions.js";
import { ProviderIndex } from "../provider-index.js";
import { atField, type ProviderDiagnostic } from "./provider-set.js";

/** A Provider of the files. Its contract and objects are unknown when its render failed. */
export interface Member {
  provider: Provider;
  contract?: string;
  objects?: readonly KubeObject[];
}

const NAME = ["metadata", "name"];
const VERSION = ["spec", "version"];

/** Runs one of the operator's guards, and returns what it would refuse with. */
function refusalOf(guard: () => void): ProviderError | undefined {
  try {
    guard();
    return undefined;
  } catch (error) {
    if (error instanceof ProviderError) return error;
    throw error;
  }
}

/** A downgrade is only a note: the files cannot tell it from the revert of an upgrade that was never committed. */
export function checkStep(provider: Provider, from: string, to: string): Diagnostic[] {
  const refusal = refusalOf(() => checkVersionStep(provider, from, to));
  if (!refusal) return [];
  if (refusal.reason !== "UnsupportedProviderDowngradeReason")
    return [atField(VERSION, "error", "bad-upgrade", refusal.message)];
  const detail = `${from} to ${to} is a downgrade, which the operator refuses once ${from} is committed (status.stableVersion); until then it is a revert`;
  return [atField(VERSION, "note", "downgrade", detail)];
}

/** What goes wrong when these Providers share a cluster. Of two that clash, the later one is blamed. */
export function checkAcrossProviders(members: readonly Member[]): ProviderDiagnostic[] {
  const peers = new ProviderIndex();
  const found: ProviderDiagnostic[] = [];
  const admitted: Member[] = [];
  for (const member of members) {
    const { provider, contract } = member;
    const refusal = refusalOf(() => checkOnlyOne(provider, peers));
    if (refusal) {
      const detail = `${refusal.message}; the operator refuses the second with ${refusal.reason}`;
      found.push({ ...atField(NAME, "error", "duplicate-provider", detail), provider });
      continue;
    }
    peers.set(providerKey(provider), { ...provider, status: { contract } });
    admitted.push(member);
  }
  for (const member of admitted) {
    const diagnostics = [...contractMismatch(member, peers), ...sharedObjects(member, peers)];
    found.push(...diagnostics.map((diagnostic) => ({ ...diagnostic, provider: member.provider })));
    peers.claim(member.provider, (member.objects ?? []).map(refOf));
  }
  return [...found, ...sharedCertificateSecrets(admitted)];
}

/** The core would report the same mismatch from its side, so only the other Provider does. */
function contractMismatch({ provider, contract }: Member, peers: ProviderIndex): Diagnostic[] {
  if (!contract || provider.kind === "CoreProvider") return [];
  const refusal = refusalOf(() => checkContract(provider, contract, peers));
  return refusal ? [atField(VERSION, "error", "contract-mismatch", refusal.message)] : [];
}

function sharedObjects({ provider, objects = [] }: Member, peers: ProviderIndex): Diagnostic[] {
  const namesByHolder = new Map<Provider, string[]>();
  for (const ref of objects.map(refOf)) {
    const holder = peers.otherHolder(provider, ref);
    if (holder && !hasPlaceholder(ref.name))
      namesByHolder.set(holder, [...(namesByHolder.get(holder) ?? []), displayName(ref)]);
  }
  return [...namesByHolder].map(([holder, names]) => {
    const detail = `${providerTitle(holder)} also renders ${listSome(names)}, and an object can belong to only one Provider; delete or rename it in one of them with a patch`;
    return atField(NAME, "error", "shared-object", detail);
  });
}

/** The operator applies both, and cert-manager can keep only one certificate in the Secret. */
function sharedCertificateSecrets(members: readonly Member[]): ProviderDiagnostic[] {
  const writers = new Map<string, { provider: Provider; certificate: KubeObject }>();
  const found: ProviderDiagnostic[] = [];
  for (const { provider, objects = [] } of members) {
    for (const certificate of objects.filter(isCertificate)) {
      const secret = `${namespaceOf(certificate)}/${asText(getAt(certificate, ["spec", "secretName"]))}`;
      const other = writers.get(secret);
      if (!other) writers.set(secret, { provider, certificate });
      if (!other || other.provider === provider || hasPlaceholder(secret)) continue;
      const detail = `${displayName(certificate)} writes Secret ${secret}, and so does ${displayName(other.certificate)} of ${providerTitle(other.provider)}, so one webhook will serve the wrong certificate; give each Provider a namespace of its own`;
      found.push({ ...atField(["metadata", "namespace"], "warning", "shared-secret", detail), provider });
    }
  }
  return found;
}

function isCertificate(object: KubeObject): boolean {
  return groupKindOf(refOf(object)) === "cert-manager.io/Certificate";
}
