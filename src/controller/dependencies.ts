import { USUAL_KINDS } from "../engine/clusterctl/adoption.js";
import { watchKey, type ChangeFeed } from "../kube/change-feed.js";
import type { KubeClient } from "../kube/client.js";
import type { KindRef } from "../kube/discovery.js";
import { isMissingPermission } from "../kube/server-wording.js";
import {
  CRDS,
  keyOf,
  labelsOf,
  namespaceOf,
  objectKey,
  splitApiVersion,
  type KubeObject,
  type ObjectRef,
} from "../manifest/object.js";
import { parseSelector } from "../manifest/selector.js";
import { clusterReader, type ConfigReader } from "../source/config-reader.js";
import { MultiIndex } from "../util/multi-index.js";

/** A watch that takes longer goes on opening, and counts for a later reconcile. */
const LONGEST_OPENING_MS = 5000;

type Scope = KindRef & { namespace?: string };

/** Which Providers care about which objects. Each is watched before it is read, so no change falls in between. */
export class Dependencies {
  private readonly inputs = new MultiIndex();
  private readonly installed = new MultiIndex();
  private readonly groups = new MultiIndex();
  private readonly inputWatches = new MultiIndex();
  private readonly installedWatches = new MultiIndex();
  private readonly selectors = new Map<string, (configMap: KubeObject) => boolean>();

  constructor(
    private readonly feed: ChangeFeed,
    private readonly client: KubeClient,
    /** Whether to watch only the namespaces in use. */
    private readonly byNamespace: boolean,
  ) {}

  /** Whatever is read through it replaces the Provider's earlier inputs. */
  openReader(provider: string): ConfigReader {
    const reader = clusterReader(this.client);
    this.inputs.set(provider, []);
    this.inputWatches.set(provider, []);
    this.selectors.delete(provider);
    return {
      get: async (kind, namespace, name) => {
        const ref = { apiVersion: "v1", kind, namespace, name };
        this.inputs.add(provider, [keyOf(ref)]);
        await this.followInput(provider, ref);
        return reader.get(kind, namespace, name);
      },
      select: async (namespace, selector) => {
        const matches = parseSelector(selector);
        this.selectors.set(
          provider,
          (configMap) => namespaceOf(configMap) === namespace && matches(labelsOf(configMap)),
        );
        await this.followInput(provider, { apiVersion: "v1", kind: "ConfigMap", namespace });
        const found = await reader.select(namespace, selector);
        this.inputs.add(provider, found.map(objectKey));
        return found;
      },
    };
  }

  /**
   * Resolves to the keys of the objects that are watched now. A kind that cannot be watched for the moment, as when its
   * conversion webhook is down, must not keep that webhook's own workload from being repaired.
   */
  async watchInstalled(
    provider: string,
    required: readonly ObjectRef[],
    optional: readonly ObjectRef[],
  ): Promise<Set<string>> {
    const refs = [...required, ...optional];
    this.installed.set(provider, refs.map(keyOf));
    this.installedWatches.set(
      provider,
      refs.map((ref) => this.watchKeyOf(ref)),
    );
    this.groups.set(
      provider,
      refs.map(({ apiVersion }) => splitApiVersion(apiVersion).group),
    );
    const impatient = this.client.within(LONGEST_OPENING_MS);
    const watched = refs.map((ref, index) =>
      impatient.waitFor(this.follow(ref)).then(
        () => [keyOf(ref)],
        (error: unknown) => {
          if (index < required.length && isMissingPermission(error)) throw error;
          return [];
        },
      ),
    );
    return new Set((await Promise.all(watched)).flat());
  }

  /** Each watch opens a connection, which the first install then need not wait for. A failure is that install's to report. */
  watchUsualKinds(): void {
    if (!this.byNamespace) for (const kind of USUAL_KINDS) this.follow(kind).catch(() => undefined);
  }

  closeUnusedWatches(): void {
    const isUsed = (key: string): boolean =>
      key === watchKey(CRDS) ||
      [this.inputWatches, this.installedWatches].some((index) => index.holdersOf(key).length > 0);
    this.feed.closeUnless(isUsed);
  }

  readersOf(object: KubeObject): string[] {
    const selecting = object.kind === "ConfigMap" ? [...this.selectors].filter(([, selects]) => selects(object)) : [];
    return [...this.inputs.holdersOf(objectKey(object)), ...selecting.map(([provider]) => provider)];
  }

  installersOf(object: KubeObject): readonly string[] {
    return this.installed.holdersOf(objectKey(object));
  }

  usersOfGroup(group: string): readonly string[] {
    return this.groups.holdersOf(group);
  }

  forget(provider: string): void {
    for (const index of [this.inputs, this.installed, this.groups, this.inputWatches, this.installedWatches])
      index.set(provider, []);
    this.selectors.delete(provider);
  }

  private followInput(provider: string, ref: Scope): Promise<void> {
    this.inputWatches.add(provider, [this.watchKeyOf(ref)]);
    return this.follow(ref);
  }

  private async follow(ref: Scope): Promise<void> {
    await this.feed.follow(ref, this.byNamespace ? ref.namespace : undefined);
  }

  private watchKeyOf(ref: Scope): string {
    return watchKey(ref, this.byNamespace ? ref.namespace : undefined);
  }
}
