import { ProviderError } from "../api/errors.js";
import { FINALIZER } from "../api/kinds.js";
import { asJson, asProvider, providerTitle, type Provider, type ProviderStatus } from "../api/provider.js";
import type { KubeClient } from "../kube/client.js";
import { absentIfNotFound, ConflictError, hasCode, ON_CONFLICT } from "../kube/errors.js";
import { isTooLarge } from "../kube/server-wording.js";
import { parseJson, printJson } from "../manifest/json-text.js";
import { asMap, equal } from "../manifest/json.js";
import { refOf, uidOf, type KubeObject } from "../manifest/object.js";
import { retry } from "../util/retry.js";
import { count } from "../util/text.js";

export interface StoreListener {
  /** Given the Provider after each write to it. */
  onSaved?: (provider: KubeObject) => void;
  /** Given the Provider that the reconcile works on, when that turns out to be wrong, and the one that the server has. */
  onStale?: (stale: KubeObject, fresh: KubeObject | undefined) => void;
}

/**
 * The Provider that one reconcile works on. Its spec stays the one that the reconcile read. Each write is conditional,
 * so that neither one that arrives late nor one from a stale cache overwrites what is true now.
 */
export class ProviderStore {
  provider: Provider;
  /** Whether the server dropped a part of the last status, as it does under the CRD of an older release. */
  isPruned = false;
  /** The Provider as the server last showed it. */
  private live: KubeObject;
  private isConfirmed = false;

  constructor(
    provider: Provider,
    private readonly client: KubeClient,
    private readonly listener: StoreListener = {},
  ) {
    this.live = asJson(provider);
    this.provider = provider;
  }

  /** Whether `other` has the status that this reconcile last read or wrote. */
  hasSameStatus(other: Provider): boolean {
    return equal(asJson(other).status, this.live.status);
  }

  /** Call before the first write to an installed object. The cache may be behind, or ahead of a restored etcd. */
  async confirm({ again = false } = {}): Promise<void> {
    if (again || !this.isConfirmed) await this.reread(this.hasSameSpec);
    this.isConfirmed = true;
  }

  /** Writes the status, unless it would stay the same. Throws StatusTooLargeError if the server has no room for it. */
  async saveStatus(status: ProviderStatus): Promise<void> {
    const whole = asMap(parseJson(printJson(status)));
    if (equal(whole, asJson(this.provider.status ?? {}))) return;
    // An edit of the spec is no conflict, since the status says which generation it describes.
    const isSameOrLater = (fresh: Provider): boolean =>
      (fresh.metadata.generation ?? 0) > (this.provider.metadata.generation ?? 0) || this.hasSameSpec(fresh);
    const saved = await this.write(() => this.client.replaceStatus(this.live, whole), isSameOrLater).catch(
      (error: unknown) => {
        throw isTooLarge(error) ? new StatusTooLargeError(status, this.provider) : error;
      },
    );
    this.isPruned = !equal(saved.status, whole);
    this.provider = { ...this.provider, status: whole };
  }

  async setFinalizer(isWanted: boolean): Promise<void> {
    if ((this.provider.metadata.finalizers ?? []).includes(FINALIZER) === isWanted) return;
    const send = (): Promise<KubeObject> => {
      const { finalizers = [], resourceVersion = "" } = asProvider(this.live).metadata;
      const others = finalizers.filter((name) => name !== FINALIZER);
      const metadata = { resourceVersion, finalizers: isWanted ? [...others, FINALIZER] : others };
      return this.client.mergePatch(refOf(this.live), { metadata });
    };
    const written = this.write(send, this.hasSameSpec);
    await (isWanted ? written : written.catch(absentIfNotFound));
    this.isConfirmed = true;
  }

  /** After etcd is restored, one generation can stand for two specs. */
  private readonly hasSameSpec = (fresh: Provider): boolean =>
    fresh.metadata.generation === this.provider.metadata.generation &&
    equal(asJson(fresh).spec, asJson(this.provider).spec);

  private async write(send: () => Promise<KubeObject>, accepts: (fresh: Provider) => boolean): Promise<KubeObject> {
    const delayMs = (error: unknown): number | undefined => (hasCode(error, 409) ? 0 : undefined);
    this.live = await retry(
      async (attempt) => {
        if (attempt > 1) await this.reread(accepts);
        return send();
      },
      { ...ON_CONFLICT, delayMs },
    );
    this.listener.onSaved?.(this.live);
    return this.live;
  }

  private async reread(accepts: (fresh: Provider) => boolean): Promise<void> {
    const fresh = await this.client.get(refOf(this.live));
    const isSame = fresh && uidOf(fresh) === uidOf(this.live) && this.hasSameStatus(asProvider(fresh));
    if (!isSame || !accepts(asProvider(fresh))) {
      this.listener.onStale?.(this.live, fresh);
      throw new StaleProviderError(`${providerTitle(this.provider)} has changed since it was read`);
    }
    this.live = fresh;
  }
}

export const OLD_CRD =
  "the Provider's CRD is older than this operator, and drops a part of the status; apply this release's CRDs, or restart the operator";

/** The reconcile worked from a Provider that is not the one on the server, so its outcome must not be recorded. */
export class StaleProviderError extends ConflictError {}

export class StatusTooLargeError extends ProviderError {
  constructor({ inventory = [] }: ProviderStatus, { spec = {} }: Provider) {
    const kib = (value: object): number => Math.round(printJson(value).length / 1024);
    super(
      "StatusTooLarge",
      `the status is too large to store: the inventory of ${count(inventory.length, "object")} takes ${kib(inventory)} KiB ` +
        `beside a spec of ${kib(spec)} KiB; move patches to patchesFrom, or render fewer objects`,
    );
  }
}
