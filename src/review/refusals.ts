import { ProviderError } from "../api/errors.js";
import { providerKey, providerTitle, type Provider } from "../api/provider.js";
import { definesSameApi } from "../apply/plan/crd-checks.js";
import { checkOnlyOne } from "../engine/guards/peers.js";
import { misfitKey, misfitsOf, type Versioned } from "../engine/guards/version-set.js";
import { checkVersionStep } from "../engine/guards/versions.js";
import { ProviderIndex } from "../engine/provider-index.js";
import { asText } from "../manifest/json.js";
import { displayName, groupKindOf, keyOf, namespaceOf, objectKey, refOf, type KubeObject } from "../manifest/object.js";
import { getAt } from "../manifest/path.js";
import { isCrd } from "../manifest/schema/schema.js";
import type { Diagnostic } from "../patch/diagnostic.js";
import { hasPlaceholder } from "../render/variables/placeholders.js";
import { listSome } from "../util/text.js";
import { sameVersion } from "../util/version.js";
import { atField, type ProviderDiagnostic } from "./provider-set.js";

/** A Provider of the files. Its version, contract and objects are unknown when its render failed. */
export interface Member {
  provider: Provider;
  version?: string;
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

/**
 * What goes wrong when these Providers share a cluster. Of two that clash, the later one is blamed. `running` is the set
 * before the change, where that is known, and `bystanders` are those of it that stay and are not among the members.
 */
export function checkAcrossProviders(
  members: readonly Member[],
  running?: readonly Versioned[],
  bystanders: readonly Versioned[] = [],
): ProviderDiagnostic[] {
  const peers = new ProviderIndex();
  const found: ProviderDiagnostic[] = [];
  const admitted: Member[] = [];
  for (const member of members) {
    const { provider } = member;
    const refusal = refusalOf(() => checkOnlyOne(provider, peers));
    if (refusal) {
      const detail = `${refusal.message}; the operator refuses the second with ${refusal.reason}`;
      found.push({ ...atField(NAME, "error", "duplicate-provider", detail), provider });
      continue;
    }
    peers.set(providerKey(provider), { ...provider, status: undefined });
    admitted.push(member);
  }
  for (const member of admitted) {
    found.push(
      ...sharedObjects(member, peers, admitted).map((diagnostic) => ({ ...diagnostic, provider: member.provider })),
    );
    peers.claim(member.provider, (member.objects ?? []).map(refOf));
  }
  return [...found, ...checkVersions(admitted, running, bystanders), ...sharedCertificateSecrets(admitted)];
}

/** A misfit is an error if the change brings it in, and is blamed on a Provider whose version changes. */
function checkVersions(
  members: readonly Member[],
  running: readonly Versioned[] | undefined,
  bystanders: readonly Versioned[],
): ProviderDiagnostic[] {
  const set = members.flatMap(({ provider, version, contract }) => (version ? [{ provider, version, contract }] : []));
  const known = new Set(misfitsOf(running ?? []).map(misfitKey));
  const earlier = new Map(running?.map(({ provider, version }) => [providerKey(provider), version]));
  const moves = new Map(
    set.map(({ provider, version }) => [provider, !sameVersion(earlier.get(providerKey(provider)) ?? "", version)]),
  );
  return misfitsOf([...set, ...bystanders]).flatMap((misfit) => {
    const { rule, providers, message } = misfit;
    const provider = providers.find((one) => moves.get(one)) ?? providers.find((one) => moves.has(one));
    // Files alone do not say what runs. A cluster may well run kubeadm providers that differ, but not such contracts.
    const isRefused = running ? !known.has(misfitKey(misfit)) : rule === "contract";
    const detail = isRefused
      ? message
      : `${message}. The operator lets a cluster that is like this go on, but refuses a change that makes it so`;
    return provider
      ? [{ ...atField(VERSION, isRefused ? "error" : "warning", `${rule}-mismatch`, detail), provider }]
      : [];
  });
}

function sharedObjects({ provider, objects = [] }: Member, peers: ProviderIndex, all: readonly Member[]): Diagnostic[] {
  const namesByHolder = new Map<Provider, string[]>();
  for (const object of objects) {
    const ref = refOf(object);
    const holder = peers.otherHolder(provider, ref);
    const theirs = holder && all.find((one) => providerKey(one.provider) === providerKey(holder))?.objects;
    const isShared =
      isCrd(object) && theirs?.some((one) => objectKey(one) === keyOf(ref) && definesSameApi(object, one));
    if (holder && !isShared && !hasPlaceholder(ref.name))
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
