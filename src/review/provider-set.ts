import { isExpectedError } from "../api/errors.js";
import { API_VERSION, GROUP, isProviderKind, POLICY_KIND, PROVIDER_KINDS } from "../api/kinds.js";
import { asJson, isProviderObject, providerKey, providerTitle, type Provider } from "../api/provider.js";
import { isKubeadm } from "../engine/guards/versions.js";
import { asText, equal } from "../manifest/json.js";
import { groupOf, kindOf, namespaceOf, type KubeObject } from "../manifest/object.js";
import type { IndexPath } from "../manifest/path.js";
import type { Code } from "../patch/codes.js";
import type { Diagnostic } from "../patch/diagnostic.js";
import { settingOrigin } from "../patch/origin.js";
import { suggestOneOf } from "../util/suggest.js";

/** A diagnostic, with the Provider that it is about. */
export interface ProviderDiagnostic extends Diagnostic {
  provider: Provider;
}

export const NO_PROVIDER = `the files hold no Provider (${PROVIDER_KINDS.join(", ")})`;

/** Whether it is meant to be a Provider, even with its kind or apiVersion wrong. */
export function looksLikeProvider(object: KubeObject): boolean {
  return (groupOf(object) === GROUP && !looksLikePolicy(object)) || isProviderKind(object.kind);
}

export function looksLikePolicy(object: KubeObject): boolean {
  return object.kind === POLICY_KIND;
}

/** A diagnostic about one field of a Provider, whose text needs nothing in front of it. */
export function atField(path: IndexPath, severity: Diagnostic["severity"], code: Code, detail: string): Diagnostic {
  return { code, severity, origin: settingOrigin(path), detail, form: "sentence" };
}

/** Why an object that looks like a Provider would not be applied as one, with `kubectl -n namespace`. */
export function identityProblem(object: KubeObject, namespace: string | undefined): Diagnostic | undefined {
  const invalid = (path: IndexPath, detail: string): Diagnostic => atField(path, "error", "invalid-spec", detail);
  if (!isProviderKind(object.kind))
    return invalid(
      ["kind"],
      `unknown kind ${kindOf(object)}${suggestOneOf(kindOf(object), [...PROVIDER_KINDS, POLICY_KIND])}`,
    );
  if (!isProviderObject(object)) {
    const given = JSON.stringify(asText(object.apiVersion));
    return invalid(["apiVersion"], `apiVersion must be ${API_VERSION}, not ${given}`);
  }
  if (!namespace || [namespace, ""].includes(namespaceOf(object))) return undefined;
  const detail = `its namespace ${namespaceOf(object)} does not match --namespace ${namespace}`;
  return invalid(["metadata", "namespace"], detail);
}

/** Of a Provider that is given twice, applying the files leaves the last. Each repeat gets a warning. */
export function lastOfEach(all: readonly Provider[]): { providers: Provider[]; repeats: ProviderDiagnostic[] } {
  const last = new Map<string, Provider>();
  const repeats: ProviderDiagnostic[] = [];
  for (const provider of all) {
    const detail = `${providerTitle(provider)} is given twice, and only the last one counts`;
    if (last.has(providerKey(provider)))
      repeats.push({ ...atField(["metadata", "name"], "warning", "repeated", detail), provider });
    last.set(providerKey(provider), provider);
  }
  return { providers: [...last.values()], repeats };
}

export function withVersion(provider: Provider, version: string): Provider {
  return { ...provider, spec: { ...provider.spec, version } };
}

/**
 * A Provider that names no version stays at the one that runs. At a first install, a kubeadm provider from the catalog
 * takes the core's.
 */
export function atImpliedVersion(provider: Provider, peers: readonly Provider[], running?: string): Provider {
  if (provider.spec?.version) return provider;
  const { url, oci, selector } = provider.spec?.fetchConfig ?? {};
  const followsCore = isKubeadm(provider) && !(url ?? oci ?? selector);
  const version = running ?? (followsCore && peers.find(({ kind }) => kind === "CoreProvider")?.spec?.version);
  return version ? withVersion(provider, version) : provider;
}

/** Puts the Provider's name in front of any failure that is about it. */
export async function about<T>(provider: Provider, action: () => Promise<T>): Promise<T> {
  try {
    return await action();
  } catch (error) {
    if (isExpectedError(error)) error.message = `${providerTitle(provider)}: ${error.message}`;
    throw error;
  }
}

/** The Provider as the API server would hold it after the file is applied. */
export function afterApply(written: Provider, live: Provider | undefined): Provider {
  if (!live) return { ...written, status: undefined };
  const { generation = 1 } = live.metadata;
  const metadata = {
    ...live.metadata,
    labels: written.metadata.labels,
    annotations: { ...live.metadata.annotations, ...written.metadata.annotations },
    generation: equal(asJson(written).spec, asJson(live).spec) ? generation : generation + 1,
  };
  return { ...written, metadata, status: live.status };
}
