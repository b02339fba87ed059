import { asMap, asText, isMap, mapsIn, own } from "../../manifest/json.js";
import { nameOf, namespaceOf, objectKey, type KubeObject } from "../../manifest/object.js";
import { getAt } from "../../manifest/path.js";
import { rollsOut } from "../../manifest/workload.js";

function servicesCalledBy(object: KubeObject, objects: readonly KubeObject[]): KubeObject[] {
  if (object.kind === "Service") return [object];
  const references = [
    ...mapsIn(object.webhooks).map((webhook) => getAt(webhook, ["clientConfig", "service"])),
    getAt(object, ["spec", "conversion", "webhook", "clientConfig", "service"]),
    getAt(object, ["spec", "service"]),
  ].filter(isMap);
  return objects.filter(
    (service) =>
      service.kind === "Service" &&
      references.some(({ name, namespace }) => name === nameOf(service) && namespace === namespaceOf(service)),
  );
}

function selects(service: KubeObject, workload: KubeObject): boolean {
  const selector = Object.entries(asMap(getAt(service, ["spec", "selector"])));
  const labels = asMap(getAt(workload, ["spec", "template", "metadata", "labels"]));
  return (
    namespaceOf(service) === namespaceOf(workload) &&
    selector.length > 0 &&
    selector.every(([key, value]) => asText(own(labels, key)) === value)
  );
}

/**
 * The keys of the workloads that answer for a Service, an admission configuration or a CRD's conversion. Where that
 * cannot be told, as for a webhook with a URL, any of the workloads may.
 */
export function backendsOf(object: KubeObject, objects: readonly KubeObject[]): string[] {
  const workloads = objects.filter(rollsOut);
  const services = servicesCalledBy(object, objects);
  const selected = workloads.filter((workload) => services.some((service) => selects(service, workload)));
  return (selected.length > 0 ? selected : workloads).map(objectKey);
}
