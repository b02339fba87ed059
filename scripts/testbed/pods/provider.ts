import { eventually } from "../process.js";
import { namespace, releaseConfigMap, sampleProvider } from "../sample.js";
import type { Api, Resource } from "./api.js";
import { certificateFor } from "./certificate.js";
import { componentsOf, GROUP, kindIn, NEW, OLD, pluralOf } from "./release.js";
import { PATIENTLY } from "./sandbox.js";

interface Condition {
  type: string;
  status: string;
  reason: string;
  message: string;
  observedGeneration: number;
}

interface LiveProvider {
  metadata: { generation: number };
  status?: { conditions?: Condition[]; stableVersion?: string };
}

/** One copy of the sample provider, in a namespace of its own name. "cluster-api" is the core provider. */
export class SampleProvider {
  constructor(
    private readonly api: Api,
    readonly name: string,
    readonly kinds: readonly string[] = ["Widget"],
  ) {}

  /** Installs the old version, and creates one object of each kind. */
  async install(): Promise<this> {
    const { api, name, kinds } = this;
    const certificate = await certificateFor(kinds.map((kind) => `${pluralOf(kind)}.${name}.svc`));
    await api.apply(namespace(name) as Resource);
    for (const version of [OLD, NEW]) {
      const components = componentsOf({ name, version, kinds, certificate }).map((object) => JSON.stringify(object));
      await api.apply(releaseConfigMap(name, components.join("\n---\n"), version) as Resource);
    }
    await this.change({ version: OLD });
    await this.until("Ready");
    for (const kind of kinds) {
      // kube-proxy routes to a pod a moment after it turns ready.
      await eventually(() => api.apply({ ...this.object(kind), spec: { size: 3 } }), PATIENTLY);
    }
    await this.reconciledBy(OLD);
    return this;
  }

  /** Names a custom resource at the old API version, which is all that the provider's users know. */
  object(kind = "Widget", name = "first", space = this.name): Resource {
    // The API server cannot convert an apply by a manager that owns all of the metadata, so the user owns a label.
    const metadata = { name, namespace: space, labels: { team: "platform" } };
    return { apiVersion: `${GROUP}/v1beta1`, kind: kindIn(this.name, kind), metadata };
  }

  /** Replaces the Provider's spec, as a commit would. */
  async change(spec: object): Promise<void> {
    await this.api.apply(sampleProvider(this.name, { ...spec }) as Resource);
  }

  read(): Promise<LiveProvider | undefined> {
    return this.api.get<LiveProvider>(sampleProvider(this.name) as Resource);
  }

  /** Waits until a condition has this status, and a message that matches, for the current spec. */
  until(type: string, status = "True", message = /^/): Promise<Condition> {
    return eventually(async () => {
      const provider = await this.read();
      const condition = provider?.status?.conditions?.find((one) => one.type === type);
      const isCurrent = condition?.observedGeneration === provider?.metadata.generation;
      if (isCurrent && condition?.status === status && message.test(condition.message)) return condition;
      throw new Error(`${type} of ${this.name} is not ${status} ${message}: ${JSON.stringify(provider?.status)}`);
    }, PATIENTLY);
  }

  async committed(version: string): Promise<void> {
    await eventually(async () => {
      const status = (await this.read())?.status;
      if (status?.stableVersion !== version) throw new Error(`${version} is not stable: ${JSON.stringify(status)}`);
      return true;
    }, PATIENTLY);
  }

  /** Waits until this version of the manager has applied to the object of each kind, and to its status. */
  async reconciledBy(version: string, kinds = this.kinds): Promise<void> {
    type Marked = { metadata: { annotations?: Record<string, string> }; status?: { reconciledBy: string } };
    for (const kind of kinds) {
      await eventually(async () => {
        const object = await this.api.get<Marked>(this.object(kind));
        if (object?.metadata.annotations?.reconciledBy === version && object.status?.reconciledBy === version)
          return true;
        throw new Error(`${version} has not reconciled ${JSON.stringify(object)}`);
      }, PATIENTLY);
    }
  }
}
