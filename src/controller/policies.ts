import { API_VERSION, POLICY_KIND } from "../api/kinds.js";
import { asPolicy, byName, type ProviderPolicy } from "../api/provider-policy.js";
import type { Spreads } from "../engine/policy/spread.js";
import { recordSpreads } from "../engine/policy/status.js";
import type { ProviderIndex } from "../engine/provider-index.js";
import type { KubeClient } from "../kube/client.js";
import { isTransient } from "../kube/errors.js";
import { Informer } from "../kube/informer.js";
import type { WatchSettings } from "../kube/watch.js";
import { nameOf } from "../manifest/object.js";
import { messageOf } from "../util/errors.js";
import type { Logger } from "./observability.js";

/** A status that lists many Providers is written at most this often. */
const RECORD_DELAY_MS = 200;
const RETRY_MS = 5000;

/** Keeps the index's ProviderPolicies current, and their statuses. */
export class PolicyWatch {
  private readonly known = new Map<string, ProviderPolicy>();
  private timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly client: KubeClient,
    private readonly index: ProviderIndex,
    private readonly logger: Logger,
    private readonly spreads: () => Spreads,
  ) {}

  /** Resolves once the policies are known, or are known to be unreadable. Each Provider then keeps those that it has. */
  start(settings: WatchSettings, onChange: () => void): Promise<void> {
    const publish = (): void => {
      this.index.policies = byName([...this.known.values()]);
      onChange();
    };
    const informer = new Informer({ apiVersion: API_VERSION, kind: POLICY_KIND }, (before, after) => {
      if (after) this.known.set(nameOf(after), asPolicy(after));
      else if (before) this.known.delete(nameOf(before));
      if (this.index.policies) publish();
    });
    return new Promise((resolve) => {
      const onError: WatchSettings["onError"] = (kind, error) => {
        settings.onError(kind, error);
        if (!isTransient(error)) resolve();
      };
      void informer
        .start(this.client, { ...settings, onError })
        .then(publish)
        .then(resolve);
    });
  }

  /** Call when a Provider or a policy has changed. */
  recordSoon(delayMs = RECORD_DELAY_MS): void {
    if (this.known.size === 0) return;
    this.timer ??= setTimeout(() => {
      this.timer = undefined;
      recordSpreads(this.client, this.index, this.spreads()).catch((error: unknown) => {
        if (this.client.signal?.aborted) return;
        this.logger.warn(`cannot write the status of a ${POLICY_KIND}`, { error: messageOf(error) });
        this.recordSoon(RETRY_MS);
      });
    }, delayMs).unref();
  }
}
