// To establish a CRD, the server rewrites it twice, schemas and all, and takes one CRD at a time. So a large one is
// first created as a placeholder without schemas. That serves no version, so nothing can be stored unchecked.
import { printJson } from "../manifest/json-text.js";
import { asMap, without } from "../manifest/json.js";
import { annotationOf, nameOf, type KubeObject } from "../manifest/object.js";
import { getAt } from "../manifest/path.js";
import { isCrd } from "../manifest/schema/schema.js";
import { crdStateOf } from "./observed.js";
import { caBundlePaths } from "./plan/normalize.js";

const PLACEHOLDER_ANNOTATION = "operator.cluster.x-k8s.io/placeholder";
/** In characters of JSON. Below this, a second write costs the server more than it saves. */
const LARGE_CRD = 10_000;

/** It has none of the CRD's labels and annotations, so that clusterctl and CA injectors pass it by. */
export function placeholderOf(crd: KubeObject): KubeObject | undefined {
  // The server takes a dummy caBundle only until the CRD is established.
  if (printJson(crd).length < LARGE_CRD || caBundlePaths(crd).some((path) => getAt(crd, path))) return undefined;
  const annotations = { [PLACEHOLDER_ANNOTATION]: "Serves nothing until provider-operator has written its schemas." };
  const schema = { openAPIV3Schema: { type: "object" } };
  const { versions, storage } = crdStateOf(crd);
  const unserved = versions.map((name) => ({ name, storage: name === storage, served: false, schema }));
  const spec = { ...without(asMap(crd.spec), "conversion"), versions: unserved };
  return { ...crd, metadata: { name: nameOf(crd), annotations }, spec };
}

/** Another installer may have finished a placeholder and left its annotation. */
export function isPlaceholder(live: KubeObject): boolean {
  return isCrd(live) && Boolean(annotationOf(live, PLACEHOLDER_ANNOTATION)) && crdStateOf(live).served.length === 0;
}
