import { GROUP, pluralOf, VERSION, type ProviderKind } from "../api/kinds.js";
import { specSchema } from "../api/schema-spec.js";
import { statusSchema } from "../api/schema-status.js";
import type { KubeClient } from "../kube/client.js";
import { asMap, own, type JsonMap } from "../manifest/json.js";
import { CRD_KIND } from "../manifest/object.js";
import { getAt } from "../manifest/path.js";
import type { Schema } from "../manifest/schema/schema.js";
import { listSome } from "../util/text.js";
import type { Logger } from "./observability.js";

/** The paths of the fields of `ours` that the server would drop under the schema `installed`. */
function missingFields(ours: Schema, installed: JsonMap, path: string): string[] {
  if (installed["x-kubernetes-preserve-unknown-fields"]) return [];
  if (ours.items) return missingFields(ours.items, asMap(installed.items), path);
  return Object.entries(ours.properties ?? {}).flatMap(([name, field]) => {
    const theirs = own(asMap(installed.properties), name);
    return theirs ? missingFields(field, asMap(theirs), `${path}.${name}`) : [`${path}.${name}`];
  });
}

/** Says what the operator cannot do, if the installed CRD of a kind is from an older release. */
async function limitsOfInstalledCrd(client: KubeClient, kind: ProviderKind): Promise<string | undefined> {
  const crd = await client.get({
    apiVersion: "apiextensions.k8s.io/v1",
    kind: CRD_KIND,
    name: `${pluralOf(kind)}.${GROUP}`,
  });
  const root = getAt(crd, ["spec", "versions", { name: VERSION }, "schema", "openAPIV3Schema", "properties"]);
  if (!root) return undefined;
  const spec = missingFields(specSchema.schema, asMap(getAt(root, ["spec"])), "spec");
  const status = missingFields(statusSchema.schema, asMap(getAt(root, ["status"])), "status");
  const limits = [
    ...(spec.length > 0 ? [`${listSome(spec)} cannot be set`] : []),
    ...(status.length > 0
      ? [`${listSome(status, 3)} cannot be stored, so a restart in the middle of an upgrade closes the way back`]
      : []),
  ];
  if (limits.length === 0) return undefined;
  return `the installed CRD of ${kind} is older than this operator: ${limits.join(", and ")}; apply this release's CRDs`;
}

/** Checks the CRD of each kind once, and again when it changes or could not be read. */
export class InstalledCrds {
  private readonly limits = new Map<ProviderKind, Promise<string | undefined>>();

  constructor(
    private readonly client: KubeClient,
    private readonly logger: Logger,
  ) {}

  /** Undefined when the CRD has every field. Never rejects. */
  limitsOf(kind: ProviderKind): Promise<string | undefined> {
    const limits = this.limits.get(kind) ?? this.check(kind);
    this.limits.set(kind, limits);
    return limits;
  }

  invalidate(): void {
    this.limits.clear();
  }

  private async check(kind: ProviderKind): Promise<string | undefined> {
    const limits = await limitsOfInstalledCrd(this.client, kind).catch(() => void this.limits.delete(kind));
    if (limits) this.logger.warn(limits);
    return limits;
  }
}
