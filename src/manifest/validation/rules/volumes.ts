import { builtin } from "../../schema/schema.js";
import {
  absolutePath,
  between,
  dnsLabel,
  dnsSubdomain,
  fileMode,
  maxLength,
  noBacksteps,
  projectedPath,
  relativePath,
  allOf,
  text,
  type Format,
  amountOf,
} from "../formats.js";
import {
  atMostOne,
  exactlyOne,
  forbidden,
  has,
  ifPresent,
  inside,
  optional,
  refuse,
  required,
  valueAt,
  when,
  find,
  problemAt,
  type Rule,
  type RuleTable,
} from "../rule.js";
import { asList, asText } from "../../json.js";
import { downwardField } from "./container.js";
import { LABELS_AND_ANNOTATIONS } from "./metadata.js";
import { nonNegativeQuantity } from "./resources.js";

/** Every field of a volume but its name is a source. With none, it is an emptyDir. */
const oneSource: Rule = (node) => {
  const fields = Object.keys(builtin().definitions["core.v1.Volume"]?.properties ?? {});
  return atMostOne(...fields.filter((field) => field !== "name"))(node);
};

const distinctFiles: Rule = (node) => {
  const files = find(node, "sources.*.*.items.*.path");
  return files.flatMap(({ path, value }, index) =>
    problemAt(path, files.findIndex((file) => file.value === value) < index && "another source writes the same file"),
  );
};

const mode = optional("defaultMode", fileMode);
const partition = optional("partition", between(1, 255));
const positiveQuantity: Format = (value) => (amountOf(value) <= 0 ? "must be above zero" : undefined);
const driverName = allOf(maxLength(63), (value) => dnsSubdomain(asText(value).toLowerCase()));

export const VOLUME_RULES: RuleTable = {
  "core.v1.Volume": [required("name", dnsLabel), oneSource],
  "core.v1.EmptyDirVolumeSource": [optional("sizeLimit", nonNegativeQuantity)],
  "core.v1.HostPathVolumeSource": [optional("path", noBacksteps)],
  "core.v1.SecretVolumeSource": [required("secretName"), mode],
  "core.v1.ConfigMapVolumeSource": [required("name"), mode],
  "core.v1.KeyToPath": [optional("path", projectedPath), optional("mode", fileMode)],
  "core.v1.DownwardAPIVolumeSource": [mode],
  "core.v1.DownwardAPIVolumeFile": [
    optional("path", projectedPath),
    optional("mode", fileMode),
    exactlyOne("fieldRef", "resourceFieldRef"),
    optional(
      "fieldRef.fieldPath",
      downwardField("metadata.name", "metadata.namespace", "metadata.uid", "metadata.labels", "metadata.annotations"),
    ),
    required("resourceFieldRef.containerName"),
  ],
  "core.v1.ProjectedVolumeSource": [mode, distinctFiles],
  "core.v1.VolumeProjection": [atMostOne("secret", "configMap", "downwardAPI", "serviceAccountToken")],
  "core.v1.SecretProjection": [required("name")],
  "core.v1.ConfigMapProjection": [required("name")],
  "core.v1.ServiceAccountTokenProjection": [
    optional("path", projectedPath),
    ifPresent("expirationSeconds", between(600, 2 ** 32)),
  ],
  "core.v1.CSIVolumeSource": [optional("driver", driverName), required("nodePublishSecretRef.name", dnsSubdomain)],
  "core.v1.NFSVolumeSource": [optional("path", absolutePath)],
  "core.v1.EphemeralVolumeSource": [required("volumeClaimTemplate")],
  "core.v1.PersistentVolumeClaimTemplate": [
    inside(
      "metadata",
      ...LABELS_AND_ANNOTATIONS,
      ...["name", "generateName", "namespace", "finalizers", "ownerReferences"].map((field) =>
        forbidden(field, "cannot be set in this template"),
      ),
    ),
  ],
  "core.v1.PersistentVolumeClaimSpec": [
    required("accessModes"),
    refuse(
      "accessModes",
      ({ accessModes }) => asList(accessModes).includes("ReadWriteOncePod") && new Set(asList(accessModes)).size > 1,
      "ReadWriteOncePod cannot be combined with other modes",
    ),
    refuse(
      "resources.requests.storage",
      (node) => valueAt(node, "resources.requests.storage") === undefined,
      "required, but not set",
    ),
    ifPresent("resources.requests.storage", positiveQuantity),
    optional("storageClassName", dnsSubdomain),
    optional("volumeAttributesClassName", dnsSubdomain),
  ],

  "core.v1.AWSElasticBlockStoreVolumeSource": [partition],
  "core.v1.GCEPersistentDiskVolumeSource": [partition],
  "core.v1.AzureDiskVolumeSource": [
    optional("diskURI", text(/^(?:https:\/\/|\/subscriptions\/)/, 'must start with "https://" or "/subscriptions/"')),
  ],
  "core.v1.CinderVolumeSource": [required("secretRef.name")],
  "core.v1.FCVolumeSource": [
    exactlyOne("targetWWNs", "wwids"),
    when(
      has("targetWWNs"),
      refuse("lun", ({ lun }) => lun === undefined, "required beside targetWWNs"),
      optional("lun", between(0, 255)),
    ),
  ],
  "core.v1.FlockerVolumeSource": [exactlyOne("datasetName", "datasetUUID")],
  "core.v1.GitRepoVolumeSource": [optional("directory", relativePath)],
  "core.v1.ISCSIVolumeSource": [
    optional("iqn", text(/^(?:iqn\.\d{4}-\d\d\..+:.|eui.|naa.)/, "must be an iqn, eui or naa name")),
    optional("lun", between(0, 255)),
  ],
  "core.v1.QuobyteVolumeSource": [optional("registry", text(/:/, "must be a host and a port"))],
  "core.v1.ScaleIOVolumeSource": [required("volumeName")],
  "core.v1.StorageOSVolumeSource": [
    required("volumeName", dnsLabel),
    optional("volumeNamespace", dnsLabel),
    required("secretRef.name"),
  ],
};
