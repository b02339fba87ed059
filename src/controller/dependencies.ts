import type { ChangeFeed } from "../kube/change-feed.js";
import type { KubeClient } from "../kube/client.js";
import type { KindRef } from "../kube/discovery.js";
import { hasCode, UnknownKindError } from "../kube/errors.js";
import {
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

/** Which Providers care about which objects. Each is watched before it is read, so no change falls in between. */
export class Dependencies {
  private readonly inputs = new MultiIndex();
  private readonly installed = new MultiIndex();
  private readonly groups = new MultiIndex();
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
    this.selectors.delete(provider);
    return {
      get: async (kind, namespace, name) => {
        const ref = { apiVersion: "v1", kind, namespace, name };
        this.inputs.add(provider, [keyOf(ref)]);
        await this.follow(ref);
        return reader.get(kind, namespace, name);
      },
      select: async (namespace, selector) => {
        const matches = parseSelector(selector);
        this.selectors.set(
          provider,
          (configMap) => namespaceOf(configMap) === namespace && matches(labelsOf(configMap)),
        );
        await this.follow({ apiVersion: "v1", kind: "ConfigMap", namespace });
        const found = await reader.select(namespace, selector);
        this.inputs.add(provider, found.map(objectKey));
        return found;
      },
    };
  }

  /** Returns the keys of those objects that are watched now: all but those of a kind that is not served. */
  async watchInstalled(
    provider: string,
    refs: readonly ObjectRef[],
    otherKinds: readonly KindRef[] = [],
  ): Promise<Set<string>> {
    this.installed.set(provider, refs.map(keyOf));
    this.groups.set(
      provider,
      [...refs, ...otherKinds].map(({ apiVersion }) => splitApiVersion(apiVersion).group),
    );
    const watched = refs.map((ref) =>
      this.follow(ref).then(
        () => [keyOf(ref)],
        (error: unknown) => {
          // A conversion webhook that is down fails a list, and must not keep its own backend from being repaired.
          if (
            error instanceof UnknownKindError ||
            hasCode(error, 404) ||
            (hasCode(error, 500) && error.message.includes("conversion webhook"))
          )
            return [];
          throw error;
        },
      ),
    );
    return new Set((await Promise.all(watched)).flat());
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
    for (const relation of [this.inputs, this.installed, this.groups]) relation.set(provider, []);
    this.selectors.delete(provider);
  }

  private follow(ref: KindRef & { namespace?: string }): Promise<void> {
    return this.feed.follow(ref, this.byNamespace ? ref.namespace : undefined);
  }
}
