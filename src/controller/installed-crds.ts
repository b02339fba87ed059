import { GROUP, pluralOf, VERSION, type ProviderKind } from "../api/kinds.js";
import { specSchema } from "../api/schema-spec.js";
import { statusSchema } from "../api/schema-status.js";
import type { KubeClient } from "../kube/client.js";
import { asMap, own, type JsonMap } from "../manifest/json.js";
import { CRD_KIND } from "../manifest/object.js";
import { getAt } from "../manifest/path.js";
import type { Schema } from "../manifest/schema/schema.js";
import { listSome } from "../util/text.js";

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
export async function limitsOfInstalledCrd(client: KubeClient, kind: ProviderKind): Promise<string | undefined> {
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
