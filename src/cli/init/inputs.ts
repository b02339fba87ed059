import { underPolicies, type ProviderPolicy } from "../../api/provider-policy.js";
import { asJson, providerTitle, type Provider, type Release, type Variables } from "../../api/provider.js";
import { wasAppliedByInit } from "../../install/field-ownership.js";
import { emptySecret, isMadeByInit, secretRefOf, withValues } from "../../install/variables-secret.js";
import type { KubeClient } from "../../kube/client.js";
import { printJson } from "../../manifest/json-text.js";
import { own } from "../../manifest/json.js";
import { displayName, keyOf, namespaceOf, objectKey, type KubeObject } from "../../manifest/object.js";
import { scalarText, setAt } from "../../manifest/path.js";
import { policyManifestsOf } from "../../render/components.js";
import { listVariables } from "../../render/variables/list.js";
import { looksLikePolicy, looksLikeProvider } from "../../review/provider-set.js";
import type { ClusterctlConfig } from "../../source/clusterctl-config.js";
import { dataOf } from "../../source/config-data.js";
import { clusterReader, objectsReader, type ConfigReader } from "../../source/config-reader.js";
import { asOpaqueSecret } from "../../source/opaque-secret.js";
import { InputError } from "../../util/errors.js";
import { listSome } from "../../util/text.js";
import { note, warn } from "../output/terminal.js";

/** The keys of a config Secret that are settings, and no variables. */
const SETTINGS = ["images", "providers"];

/** The Secrets and ConfigMaps that `init` writes: those of the files, and Secrets for the environment's variables. */
export class InputObjects {
  /** Those of the files. */
  readonly namespaces: KubeObject[];
  private readonly byKey = new Map<string, KubeObject>();
  /** Secrets that the files hold only in a form that something else must decrypt or fetch. */
  private readonly opaque = new Set<string>();
  /** The keys of the Secrets that take a new value from the environment. */
  private readonly changed = new Set<string>();

  constructor(
    objects: readonly KubeObject[],
    defaultNamespace: string,
    private readonly client: KubeClient,
    private readonly clusterctl: ClusterctlConfig,
    /** The cluster's, and those of the files. */
    readonly policies: readonly ProviderPolicy[],
  ) {
    const is = (object: KubeObject, kind: string): boolean => object.apiVersion === "v1" && object.kind === kind;
    this.namespaces = objects.filter((object) => is(object, "Namespace"));
    const skipped: KubeObject[] = [];
    for (const object of objects.filter(
      (one) => !looksLikeProvider(one) && !looksLikePolicy(one) && !is(one, "Namespace"),
    )) {
      const namespace = namespaceOf(object) || defaultNamespace;
      const placed = setAt(object, ["metadata", "namespace"], namespace);
      const secret = asOpaqueSecret(object);
      if (secret) this.opaque.add(`${namespace}/${secret.name}`);
      if (secret || object.sops || !(is(object, "Secret") || is(object, "ConfigMap"))) skipped.push(object);
      else this.byKey.set(objectKey(placed), placed);
    }
    if (skipped.length > 0)
      note([
        `only Providers, policies, Namespaces, and plain Secrets and ConfigMaps are applied, and not ${listSome(skipped.map(displayName))}`,
      ]);
  }

  get objects(): KubeObject[] {
    return [...this.byKey.values()];
  }

  /** The cluster as it will be once these are written. */
  readonly openReader = (): ConfigReader => objectsReader(this.objects, clusterReader(this.client));

  /** Whether `addVariables` has given the Provider's config Secret a value that it lacked. */
  hasNewVariables(provider: Provider): boolean {
    return this.changed.has(keyOf(secretRefOf(provider)));
  }

  /** Whether the variables of a Provider in the cluster are `init`'s to change. If not, it warns of those that differ. */
  async mayChangeVariables(provider: Provider): Promise<boolean> {
    const secret = provider.spec?.configSecret && (await this.client.get(secretRefOf(provider)));
    if (secret ? isMadeByInit(secret) : wasAppliedByInit(asJson(provider))) return true;
    this.warnOfOverruled(provider, secret ? dataOf(secret) : new Map(), []);
    return false;
  }

  /** Puts what the release takes from the environment into the Provider's config Secret, and returns the Provider. */
  async addVariables(provider: Provider, release: Release, additionalManifests: string): Promise<Provider> {
    const effective = underPolicies(provider, this.policies);
    const variables = listVariables(release.components, ...policyManifestsOf(effective), additionalManifests).filter(
      ({ name }) => !SETTINGS.includes(name) && own(effective.spec?.variables, name) === undefined,
    );
    const values = this.valuesOf(variables.map(({ name }) => name));
    const ref = secretRefOf(provider);
    const isNamed = provider.spec?.configSecret !== undefined;
    const pending = this.byKey.get(keyOf(ref));
    const secret = pending ?? (await this.client.get(ref));
    if (!secret && this.opaque.has(`${ref.namespace}/${ref.name}`))
      throw new InputError(
        `the values of Secret ${ref.name} are in neither the files nor the cluster; create it first`,
      );
    const held = secret ? dataOf(secret) : new Map<string, string>();
    const added = new Map([...values].filter(([name]) => !held.has(name)));
    // The user's own Secret wins over the environment. In ours, the environment wins over an earlier run.
    const isUsers = secret !== undefined && !isMadeByInit(secret);
    const isLeftAlone = isUsers && !pending;
    this.warnOfOverruled(effective, isUsers ? held : new Map(), isLeftAlone ? [...added.keys()] : []);
    if (isLeftAlone) return provider;

    const missing = variables.filter(({ name, required }) => required && !held.has(name) && !values.has(name));
    if (missing.length > 0)
      throw new InputError(
        `the release needs ${missing.map(({ name }) => name).join(", ")}; set each in the environment`,
      );
    if (!secret && values.size === 0) return provider;
    const written = isUsers ? added : values;
    // A run may have been cut off after it wrote the Secret, and before the Provider named it.
    if ([...written].some(([name, value]) => !isNamed || held.get(name) !== value)) this.changed.add(keyOf(ref));
    this.byKey.set(keyOf(ref), withValues(pending ?? withValues(emptySecret(ref), held), written));
    return isNamed ? provider : { ...provider, spec: { ...provider.spec, configSecret: { name: ref.name } } };
  }

  /** Names the variables whose value in the environment has no effect, and where to change them. */
  private warnOfOverruled(provider: Provider, inSecret: Variables, absent: readonly string[]): void {
    const differing = (held: Variables): string[] =>
      [...this.valuesOf([...held.keys()])]
        .filter(([name, value]) => held.has(name) && held.get(name) !== value)
        .map(([name]) => name);
    const inSpec = Object.entries(provider.spec?.variables ?? {}).map(
      ([name, value]) => [name, scalarText(value)] as const,
    );
    const say = (names: string[], holder: string): string[] =>
      names.length > 0
        ? [`${providerTitle(provider)}: ${holder} stays as it is, without ${listSome(names)} from the environment`]
        : [];
    warn([
      ...say([...absent, ...differing(inSecret)], `Secret ${secretRefOf(provider).name}`),
      ...say(differing(new Map(inSpec)), "spec.variables"),
    ]);
  }

  /** As in clusterctl, the environment is asked in upper case, and wins over clusterctl.yaml even with an empty value. */
  private valuesOf(names: readonly string[]): Variables {
    const { file, images } = this.clusterctl;
    const values = new Map<string, string>();
    for (const name of names) {
      const value = process.env[name.toUpperCase()] ?? own(file, name.toLowerCase());
      if (value !== undefined) values.set(name, scalarText(value));
    }
    // The operator has no copy of this clusterctl.yaml, and must render the same.
    if (Object.keys(images).length > 0) values.set("images", printJson(images));
    return values;
  }
}
