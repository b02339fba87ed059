import { asText } from "../../json.js";
import {
  annotationKey,
  dataKey,
  dnsLabel,
  dnsSubdomain,
  envName,
  labelKey,
  noBacksteps,
  nonNegative,
  nonNegative32,
  oneOf,
  portName,
  portNumber,
  portNumberOrName,
  relativePath,
  atLeast,
  between,
  text,
  type Format,
  amountOf,
} from "../formats.js";
import {
  atMostOne,
  both,
  exactlyOne,
  forbidden,
  has,
  ifPresent,
  inside,
  is,
  isPresent,
  not,
  optional,
  refuse,
  required,
  unique,
  when,
  type RuleTable,
} from "../rule.js";
import { RESOURCE_REQUIREMENTS } from "./resources.js";

/** A field of the pod that the downward API offers, or one key of its labels or annotations. */
export function downwardField(...fields: string[]): Format {
  return (value) => {
    const [, map, key = ""] = /^metadata\.(labels|annotations)\['(.*)'\]$/.exec(asText(value)) ?? [];
    if (!map) return oneOf(...fields)(value);
    const message = map === "labels" ? labelKey(key) : annotationKey(key);
    return message && `the key ${message}`;
  };
}

const envField = downwardField(
  ...["metadata.name", "metadata.namespace", "metadata.uid", "spec.nodeName", "spec.host", "spec.serviceAccountName"],
  ...["status.hostIP", "status.hostIPs", "status.podIP", "status.podIPs"],
);

const divisor =
  (...allowed: string[]): Format =>
  (value) =>
    [0, ...allowed.map(amountOf)].includes(amountOf(value)) ? undefined : `must be one of ${allowed.join(", ")}`;

const keySelector = [required("name", dnsSubdomain), required("key", dataKey)];
const onceIsEnough = optional("successThreshold", between(1, 1));
const envSourceName: Format = (value) => dnsSubdomain(asText(value).replace(/.-$/s, "a"));

export const CONTAINER_RULES: RuleTable = {
  "core.v1.Container": [
    required("name", dnsLabel),
    required("image"),
    unique("ports.*.name"),
    unique("volumeDevices.*.name"),
    inside("livenessProbe", onceIsEnough),
    inside("startupProbe", onceIsEnough),
    forbidden("readinessProbe.terminationGracePeriodSeconds", "cannot be set on a readiness probe"),
    unique("resizePolicy.*.resourceName"),
    unique("resources.claims.*.name"),
    when(
      not(is("securityContext.privileged", true)),
      optional("volumeMounts.*.mountPropagation", text(/^(?!Bidirectional$)/, "needs a privileged container")),
    ),
  ],
  "core.v1.ContainerPort": [
    required("containerPort", portNumber),
    optional("hostPort", portNumber),
    optional("name", portName),
  ],
  "core.v1.ContainerResizePolicy": [
    required("resourceName", oneOf("cpu", "memory")),
    required("restartPolicy", oneOf("NotRequired", "RestartContainer")),
  ],
  "core.v1.ResourceRequirements": RESOURCE_REQUIREMENTS,

  "core.v1.EnvVar": [required("name", envName), atMostOne("value", "valueFrom")],
  "core.v1.EnvVarSource": [
    when(not(has("fileKeyRef")), exactlyOne("fieldRef", "resourceFieldRef", "configMapKeyRef", "secretKeyRef")),
    optional("fieldRef.fieldPath", envField),
  ],
  "core.v1.ObjectFieldSelector": [optional("apiVersion", oneOf("v1"))],
  "core.v1.ResourceFieldSelector": [
    required(
      "resource",
      text(
        /^(?:limits|requests)\.(?:cpu$|memory$|ephemeral-storage$|hugepages-)/,
        'must be "limits." or "requests.", and then cpu, memory, ephemeral-storage or hugepages-SIZE',
      ),
    ),
    when(is("resource", "limits.cpu", "requests.cpu"), optional("divisor", divisor("1m", "1"))),
    when(
      not(is("resource", "limits.cpu", "requests.cpu")),
      optional("divisor", divisor("1", "1k", "1M", "1G", "1T", "1P", "1E", "1Ki", "1Mi", "1Gi", "1Ti", "1Pi", "1Ei")),
    ),
  ],
  "core.v1.ConfigMapKeySelector": keySelector,
  "core.v1.SecretKeySelector": keySelector,
  "core.v1.EnvFromSource": [exactlyOne("configMapRef", "secretRef"), optional("prefix", envName)],
  "core.v1.ConfigMapEnvSource": [required("name", envSourceName)],
  "core.v1.SecretEnvSource": [required("name", envSourceName)],

  "core.v1.Probe": [
    exactlyOne("exec", "httpGet", "tcpSocket", "grpc"),
    ...["initialDelaySeconds", "timeoutSeconds", "periodSeconds", "successThreshold", "failureThreshold"].map((field) =>
      optional(field, nonNegative32),
    ),
    ifPresent("terminationGracePeriodSeconds", atLeast(1)),
  ],
  "core.v1.LifecycleHandler": [exactlyOne("exec", "httpGet", "tcpSocket", "sleep")],
  "core.v1.ExecAction": [required("command")],
  "core.v1.HTTPGetAction": [required("port", portNumberOrName)],
  "core.v1.HTTPHeader": [required("name", text(/^[A-Za-z\d-]+$/, 'must be letters, digits and "-"'))],
  "core.v1.TCPSocketAction": [required("port", portNumberOrName)],
  "core.v1.GRPCAction": [required("port", portNumber)],
  "core.v1.SleepAction": [optional("seconds", nonNegative)],

  "core.v1.VolumeMount": [
    optional("subPath", relativePath),
    optional("subPathExpr", relativePath),
    atMostOne("subPath", "subPathExpr"),
    ifPresent("recursiveReadOnly", oneOf("Disabled", "IfPossible", "Enabled")),
    when(
      is("recursiveReadOnly", "IfPossible", "Enabled"),
      refuse("recursiveReadOnly", not(has("readOnly")), "needs readOnly: true"),
      refuse(
        "recursiveReadOnly",
        both(isPresent("mountPropagation"), not(is("mountPropagation", "None"))),
        "needs mountPropagation to be None",
      ),
    ),
  ],
  "core.v1.VolumeDevice": [optional("devicePath", noBacksteps)],
};
