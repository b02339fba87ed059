import { deployment, sampleObjects } from "../../scripts/testbed/sample.js";
import { parsePath, setAt } from "../../src/manifest/path.js";
import { readDocument } from "../../src/manifest/yaml/read.js";

// Small edits of valid objects, with the verdict of an API server. One test holds our rules to it, and one the server.

const [, role, service] = sampleObjects("demo");
const object = (text) => ({ metadata: { name: "demo" }, ...readDocument(text) });
const pod = (kind, spec, restartPolicy) => ({
  ...deployment("demo"),
  kind,
  spec: { ...spec, template: deployment("demo", {}, { restartPolicy }).spec.template },
});
const { selector } = deployment("demo").spec;

const BASES = {
  Deployment: deployment("demo"),
  DaemonSet: pod("DaemonSet", { selector }, "Always"),
  StatefulSet: pod("StatefulSet", { selector }, "Always"),
  Job: { ...pod("Job", {}, "Never"), apiVersion: "batch/v1" },
  Service: service,
  ClusterRole: role,
  Secret: object("{apiVersion: v1, kind: Secret}"),
  ConfigMap: object("{apiVersion: v1, kind: ConfigMap}"),
  Budget: object("{apiVersion: policy/v1, kind: PodDisruptionBudget, spec: {minAvailable: 1}}"),
  Policy: object("{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, spec: {podSelector: {}}}"),
  Binding: object(
    `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, roleRef: {kind: ClusterRole, name: demo}}`,
  ),
  Webhooks: object(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, webhooks: [
    {name: a.example.com, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {service: {name: a, namespace: a}}}]}`),
  CRD: object(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: as.example.com},
    spec: {group: example.com, scope: Cluster, names: {kind: A, plural: as},
      versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`),
};

const SHORTHANDS = {
  POD: "spec.template.spec",
  MANAGER: "spec.template.spec.containers[0]",
  SCHEMA: "spec.versions[0].schema.openAPIV3Schema",
};
const expand = (path) => path.replace(/^[A-Z]+/, (name) => SHORTHANDS[name]);

/** `rest` leads from the edited field to the refused one, which is given whole if it starts with a letter. */
function edit([base, path, value, rest = ""]) {
  return {
    title: `${base} ${path}: ${value.slice(0, 80)}`,
    object: setAt(BASES[base], parsePath(expand(path)), readDocument(value)),
    field: expand(/^\w/.test(rest) ? rest : path + rest),
  };
}

export const INVALID = [
  [
    "Deployment",
    "MANAGER.env",
    "[{name: A, value: a, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]",
    "[0].valueFrom",
  ],
  [
    "Deployment",
    "MANAGER.env",
    "[{name: A, valueFrom: {fieldRef: {fieldPath: spec.node}}}]",
    "[0].valueFrom.fieldRef.fieldPath",
  ],
  ["Deployment", "MANAGER.env", "[{name: A, value: 1}]", "[0].value"],
  ["Deployment", "MANAGER.livenessProbe", "{httpGet: {port: 80}, tcpSocket: {port: 80}}", ".tcpSocket"],
  ["Deployment", "MANAGER.livenessProbe", "{periodSeconds: 5}"],
  ["Deployment", "MANAGER.livenessProbe", '{httpGet: {port: "8080"}}', ".httpGet.port"],
  ["Deployment", "MANAGER.volumeMounts", "[{name: certs, mountPath: /certs}]", "[0].name"],
  ["Deployment", "MANAGER.ports", "[{containerPort: 70000}]", "[0].containerPort"],
  ["Deployment", "MANAGER.ports", "[{containerPort: 80}, {containerPort: 80, protocol: TCP}]", "[1]"],
  ["Deployment", "MANAGER.imagePullPolicy", "always"],
  ["Deployment", "MANAGER.name", "Manager"],
  ["Deployment", "MANAGER.resources", "{requests: {memory: 1Gi}, limits: {memory: 1000Mi}}", ".requests.memory"],
  ["Deployment", "MANAGER.resources", "{limits: {memory: 1GB}}", ".limits.memory"],
  ["Deployment", "MANAGER.resources", "{limits: {gpu: 1}}", ".limits.gpu"],
  ["Deployment", "POD.tolerations", "[{key: a, operator: Exists, value: b}]", "[0].value"],
  ["Deployment", "POD.volumes", "[{name: a, emptyDir: {}, secret: {secretName: a}}]", "[0].secret"],
  ["Deployment", "POD.volumes", "[{name: a, secret: {secretName: a, defaultMode: 644}}]", "[0].secret.defaultMode"],
  ["Deployment", "POD.restartPolicy", "Never"],
  ["Deployment", "spec.template.metadata.labels", "{app: other}"],
  ["Deployment", "spec.strategy", "{type: Recreate, rollingUpdate: {maxSurge: 1}}", ".rollingUpdate"],
  ["Deployment", "spec.replicas", "-1"],
  ["Deployment", "metadata.labels", "{team: a b}", ".team"],
  ["DaemonSet", "spec.updateStrategy", "{rollingUpdate: {maxSurge: 1}}", ".rollingUpdate.maxUnavailable"],
  ["StatefulSet", "spec.podManagementPolicy", "parallel"],
  ["Job", "POD.restartPolicy", "Always"],
  ["Service", "spec.ports", "[{port: 80, name: a}, {port: 81}]", "[1].name"],
  ["Service", "spec.ports", "[{port: 80, nodePort: 30080}]", "[0].nodePort"],
  ["Service", "metadata.name", "1st"],
  ["ClusterRole", "rules", "[{resources: [pods], verbs: [get]}]", "[0].apiGroups"],
  ["Binding", "subjects", "[{kind: ServiceAccount, name: a}]", "[0].namespace"],
  ["Secret", "data", "{a: not base64}", ".a"],
  ["Secret", "type", "kubernetes.io/ssh-auth", "data.ssh-privatekey"],
  ["ConfigMap", "data", "{a/b: c}", ".a/b"],
  ["Budget", "spec.maxUnavailable", "1"],
  ["Policy", "spec.egress", "[{to: [{ipBlock: {cidr: 10.0.0.1}}]}]", "[0].to[0].ipBlock.cidr"],
  ["Webhooks", "webhooks[0].timeoutSeconds", "31"],
  ["Webhooks", "webhooks[0].failurePolicy", "ignore"],
  ["CRD", "spec.versions[0].storage", "false", "spec.versions"],
  ["CRD", "SCHEMA.properties", "{a: {type: array}}", ".a.items"],
].map(edit);

export const VALID = [
  ...Object.entries(BASES).map(([title, object]) => ({ title, object })),
  ...[
    ["Deployment", "MANAGER.env", '[{name: A, value: "", valueFrom: {fieldRef: {fieldPath: metadata.name}}}]'],
    ["Deployment", "MANAGER.imagePullPolicy", '""'],
    ["Deployment", "MANAGER.resources", "{requests: {cpu: 0.1, memory: 1G}, limits: {cpu: 100m, memory: 1Gi}}"],
    ["Deployment", "MANAGER.livenessProbe", "{httpGet: {port: healthz, httpHeaders: [{name: A}]}}"],
    ["Deployment", "POD.tolerations", "[{operator: Exists}]"],
    ["Deployment", "POD.volumes", "[{name: a}]"],
    ["Deployment", "spec.template.metadata.name", "Not Checked"],
    ["Service", "spec", "{clusterIP: None}"],
    ["ClusterRole", "metadata.name", "system:Any Name"],
  ].map(edit),
  {
    title: "a StatefulSet that mounts its claim",
    object: [
      [
        "spec.volumeClaimTemplates",
        "[{metadata: {name: a}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]",
      ],
      ["MANAGER.volumeMounts", "[{name: a, mountPath: /a}]"],
    ].reduce((set, [path, value]) => setAt(set, parsePath(expand(path)), readDocument(value)), BASES.StatefulSet),
  },
];
