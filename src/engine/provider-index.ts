import { CORE_PROVIDER_NAME, manifestLabel } from "../api/kinds.js";
import type { ProviderPolicy } from "../api/provider-policy.js";
import { providerKey, type Provider } from "../api/provider.js";
import { keyOf, objectKey, type KubeObject, type ObjectRef } from "../manifest/object.js";
import { MultiIndex } from "../util/multi-index.js";
import { holdsReleaseOf, namedInputs } from "./guards/inputs.js";

/** Every Provider in the cluster, and the questions that one must ask about the others. */
export class ProviderIndex {
  /** Every ProviderPolicy, in the order of their names. Undefined where they cannot be read. */
  policies: ProviderPolicy[] | undefined;
  private readonly providers = new Map<string, Provider>();
  private readonly labels = new MultiIndex();
  private readonly inputs = new MultiIndex();
  private readonly inventories = new MultiIndex();
  /** Objects that a running reconcile is about to write, before its status says so. */
  private readonly claims = new MultiIndex();

  set(key: string, provider: Provider | undefined): void {
    if (provider) this.providers.set(key, provider);
    else this.providers.delete(key);
    this.labels.set(key, provider ? [manifestLabel(provider)] : []);
    this.inputs.set(key, provider ? namedInputs(provider).keys() : []);
    this.inventories.set(key, provider?.status?.inventory?.map(keyOf) ?? []);
  }

  get(key: string): Provider | undefined {
    return this.providers.get(key);
  }

  get size(): number {
    return this.providers.size;
  }

  all(): Provider[] {
    return [...this.providers.values()];
  }

  withLabel(label: string): Provider[] {
    return this.labels.holdersOf(label).flatMap((key) => this.providers.get(key) ?? []);
  }

  /** Of Providers with one kind and name, the one that works: whichever has installed, or else the oldest. */
  incumbent({ kind, metadata }: { kind: Provider["kind"]; metadata: { name: string } }): Provider | undefined {
    const rank = (provider: Provider): string => {
      const hasInstalled = Boolean(provider.status?.installedVersion) || this.hasObjects(provider);
      return `${hasInstalled ? 0 : 1} ${provider.metadata.creationTimestamp ?? "9"} ${providerKey(provider)}`;
    };
    const twins = this.withLabel(manifestLabel({ kind, metadata })).filter((provider) => provider.kind === kind);
    return twins.sort((a, b) => (rank(a) < rank(b) ? -1 : 1))[0];
  }

  core(): Provider | undefined {
    return this.incumbent({ kind: "CoreProvider", metadata: { name: CORE_PROVIDER_NAME } });
  }

  /** A Provider that names the object as one of its inputs, or finds a release in it. */
  readerOf(live: KubeObject): Provider | undefined {
    const named = this.get(this.inputs.holdersOf(objectKey(live))[0] ?? "");
    return named ?? (live.kind === "ConfigMap" ? this.all().find((one) => holdsReleaseOf(one, live)) : undefined);
  }

  hasObjects(provider: Provider): boolean {
    return [this.inventories, this.claims].some((relation) => relation.keysOf(providerKey(provider)).size > 0);
  }

  claim(provider: Provider, refs: readonly ObjectRef[]): void {
    this.claims.set(providerKey(provider), refs.map(keyOf));
  }

  /** Another Provider that has the object in its inventory, or is about to. */
  otherHolder(provider: Provider, ref: ObjectRef): Provider | undefined {
    const holders = [this.inventories, this.claims].flatMap((relation) => relation.holdersOf(keyOf(ref)));
    return this.get(holders.find((key) => key !== providerKey(provider)) ?? "");
  }
}
