import { compare } from "../../diff/compare.js";
import { LAST_APPLIED } from "../../diff/mask.js";
import { equal, isMap, own, type Json } from "../../manifest/json.js";
import { metadataOf, SERVER_METADATA, type KubeObject } from "../../manifest/object.js";
import { getAt, setAt, type Path } from "../../manifest/path.js";
import { schemaOf } from "../../manifest/schema/schema.js";
import { hasChildren } from "../../manifest/yaml/write.js";

const SERVER_FIELDS: Path[] = [
  ["status"],
  ...SERVER_METADATA.map((key) => ["metadata", key]),
  ...[LAST_APPLIED, "deployment.kubernetes.io/revision"].map((key) => ["metadata", "annotations", key]),
  ["spec", "template", "metadata", "creationTimestamp"],
];

/** The values that are filled in, or a test for them. */
type Usual = Json[] | ((value: Json) => boolean);

const any = (): boolean => true;
const PROBE = { timeoutSeconds: [1], periodSeconds: [10], successThreshold: [1], failureThreshold: [3] };
const VOLUME = { defaultMode: [420] };
const CONTAINER = {
  terminationMessagePath: ["/dev/termination-log"],
  terminationMessagePolicy: ["File"],
  imagePullPolicy: ["IfNotPresent"],
  resources: [{}],
};

/** What the server, a controller or the operator fills in where a manifest says nothing, by parent and field. */
const FILLED_IN: Record<string, Record<string, Usual>> = {
  "": { type: ["Opaque"] },
  metadata: { ownerReferences: any, finalizers: any },
  annotations: { "kubectl.kubernetes.io/restartedAt": any, "operator.cluster.x-k8s.io/config-digest": any },
  spec: {
    replicas: [1],
    progressDeadlineSeconds: [600],
    revisionHistoryLimit: [10],
    dnsPolicy: ["ClusterFirst"],
    restartPolicy: ["Always"],
    schedulerName: ["default-scheduler"],
    terminationGracePeriodSeconds: [30],
    securityContext: [{}],
    serviceAccount: any,
    type: ["ClusterIP"],
    clusterIP: (address) => address !== "None",
    clusterIPs: any,
    ipFamilies: any,
    ipFamilyPolicy: ["SingleStack"],
    internalTrafficPolicy: ["Cluster"],
    sessionAffinity: ["None"],
  },
  conversion: { strategy: ["None"] },
  strategy: { type: ["RollingUpdate"] },
  updateStrategy: { type: ["RollingUpdate"] },
  rollingUpdate: { maxSurge: ["25%"], maxUnavailable: ["25%"] },
  containers: CONTAINER,
  initContainers: CONTAINER,
  ports: { protocol: ["TCP"] },
  livenessProbe: PROBE,
  readinessProbe: PROBE,
  startupProbe: PROBE,
  httpGet: { scheme: ["HTTP"] },
  fieldRef: { apiVersion: ["v1"] },
  secret: VOLUME,
  configMap: VOLUME,
  projected: VOLUME,
  downwardAPI: VOLUME,
  webhooks: {
    timeoutSeconds: [10],
    matchPolicy: ["Equivalent"],
    reinvocationPolicy: ["Never"],
    namespaceSelector: [{}],
    objectSelector: [{}],
  },
  rules: { scope: ["*"] },
  clientConfig: { caBundle: any },
  service: { port: [443] },
};

export function isLiveCopy(object: KubeObject): boolean {
  const { uid, resourceVersion, managedFields } = metadataOf(object);
  return Boolean(uid ?? resourceVersion ?? managedFields);
}

/** Undoes in `edited` what the cluster changed, such as defaults and status, so that only the user's edits are left. */
export function withoutServerNoise(edited: KubeObject, original: KubeObject): KubeObject {
  const restored = SERVER_FIELDS.reduce((object, path) => setAt(object, path, getAt(original, path)), edited);
  const cleaned = isLiveCopy(edited) && !isLiveCopy(original) ? withoutFilledIn(restored, original) : restored;
  const annotations = ["metadata", "annotations"];
  return getAt(original, annotations) || hasChildren(getAt(cleaned, annotations))
    ? cleaned
    : setAt(cleaned, annotations, undefined);
}

function withoutFilledIn(edited: KubeObject, original: KubeObject): KubeObject {
  const changes = compare(original, edited, schemaOf(original)).filter(({ reordered }) => !reordered);
  return changes.reduce((object, { path, before, after }) => {
    const key = path.at(-1);
    const isPortDefault =
      key === "targetPort" && before === undefined && after === getAt(edited, [...path.slice(0, -1), "port"]);
    if (isPortDefault) return setAt(object, path, undefined);
    return after === undefined || typeof key !== "string"
      ? object
      : setAt(object, path, usersPart(path, after, before));
  }, edited);
}

function isFilledIn(path: Path, value: Json): boolean {
  const [field = "", parent = ""] = path.filter((segment) => typeof segment === "string").reverse();
  const usual = own(own(FILLED_IN, parent), field) ?? [];
  return Array.isArray(usual) ? usual.some((one) => equal(one, value)) : usual(value);
}

function usersPart(path: Path, value: Json, original: Json | undefined): Json | undefined {
  if (original === undefined && isFilledIn(path, value)) return undefined;
  if (Array.isArray(value) && Array.isArray(original) && value.length === original.length) {
    return value.map((item, index) =>
      isMap(item) && isMap(original[index]) ? (usersPart([...path, index], item, original[index]) ?? item) : item,
    );
  }
  if (!isMap(value) || !hasChildren(value)) return value;
  const fields = Object.entries(value).map(
    ([field, item]) => [field, usersPart([...path, field], item, getAt(original, [field]))] as const,
  );
  const kept = fields.filter((field): field is [string, Json] => field[1] !== undefined);
  return kept.length > 0 || original !== undefined ? Object.fromEntries(kept) : undefined;
}
