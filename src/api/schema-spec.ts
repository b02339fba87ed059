import { anything, choice, flag, listOf, mapOf, struct, text, type Field } from "./schema-builder.js";
import { deploymentSchema, managerSchema } from "./schema-deployment.js";

// The server would drop a misspelt key and so widen a patch to every object. Kept, it is refused by name.
export const KEEP_UNKNOWN = { "x-kubernetes-preserve-unknown-fields": true } as const;

function reference(description: string, kind: string): Field<{ name: string; namespace?: string }> {
  const fields = { name: text(`The ${kind}'s name.`), namespace: text("Its namespace; by default the Provider's.") };
  return struct(description, fields, { required: ["name"] });
}

const target = struct(
  "Selects objects. All that is given must match. group, version, kind, name and namespace are regular expressions (RE2) that must match the whole value.",
  {
    group: text("The API group, such as apps."),
    version: text("The API version without the group, such as v1."),
    kind: text("The kind, such as Deployment."),
    name: text("The object's name."),
    namespace: text("The object's namespace, after it has been moved to the Provider's."),
    labelSelector: text("A label selector, as kubectl takes it."),
    annotationSelector: text("The same grammar, matched against annotations."),
  },
  KEEP_UNKNOWN,
);

const pathEdit = struct(
  "One edit.",
  {
    operation: text("add, modify or delete."),
    path: text('Such as spec.containers[name=manager].args[0] or metadata.labels["example.com/team"].'),
    type: text("How a text value is read: string, int, bool, slice or keypair. Without it the value is used as it is."),
    value: anything("The value to set."),
  },
  KEEP_UNKNOWN,
);

const patchEntry = struct(
  "A patch with its target, a list of path edits, or a bare object, which is a strategic merge patch for itself.",
  {
    name: text("Shown in status and messages in place of the entry's index."),
    target,
    patch: anything("A map is a strategic merge patch and a list is RFC 6902; either as a string or as plain YAML."),
    type: text("strategic, merge (RFC 7396) or json (RFC 6902). Inferred from the patch when absent."),
    paths: listOf("Edits by path, applied in order, in place of patch.", pathEdit),
    resource: text("Selects objects as group/version/kind or v1/kind, in place of target."),
    selectors: mapOf("Labels that the selected objects must have.", text()),
    versions: text("A semver range, such as >=1.12.0. The entry is skipped for other provider versions."),
    required: flag("Makes matching no object an error instead of a warning."),
    optional: flag("Says that matching or changing nothing is fine, so that neither gives a warning."),
    allow: listOf("The codes of warnings that this entry is meant to cause, such as overridden.", text()),
  },
  KEEP_UNKNOWN,
);

export const labelRequirements = {
  matchLabels: mapOf("Labels that must be equal.", text()),
  matchExpressions: listOf(
    "Requirements that must all hold.",
    struct(
      "",
      {
        key: text("The label."),
        operator: text("In, NotIn, Exists or DoesNotExist."),
        values: listOf("The values, for In and NotIn.", text()),
      },
      { required: ["key", "operator"] },
    ),
  ),
};

const labelSelector = struct(
  "Reads releases from the ConfigMaps with these labels, in the Provider's namespace.",
  labelRequirements,
);

export const ONE_SOURCE = "set exactly one of url, oci and selector, or only caSecret and digest";

const fetchConfig = struct(
  "Where releases come from. Without it, the provider's name is looked up in clusterctl.yaml and the built-in catalog.",
  {
    url: text("The components file in a GitHub release, a GitLab generic package or an HTTPS mirror."),
    oci: text("An OCI artifact, such as registry.example/team/provider, with an optional tag or digest."),
    selector: labelSelector,
    caSecret: reference(
      "A Secret whose key ca.crt holds more certificate authorities to trust for downloads.",
      "Secret",
    ),
    digest: text(
      "The digest of the components file, as sha256:HEX. It is checked at every load, whatever the source.",
      {
        pattern: "^sha256:[0-9a-fA-F]{64}$",
      },
    ),
  },
  {
    "x-kubernetes-validations": [
      {
        rule:
          "[has(self.url), has(self.oci), has(self.selector)].exists_one(given, given) || " +
          "((has(self.caSecret) || has(self.digest)) && !has(self.url) && !has(self.oci) && !has(self.selector))",
        message: ONE_SOURCE,
      },
    ],
  },
);

const patchSource = struct(
  "One source of patches.",
  {
    configMap: struct(
      "A ConfigMap, which is watched.",
      {
        name: text("The ConfigMap's name."),
        namespace: text("Its namespace; by default the Provider's."),
        key: text("The key that holds the list; by default patches."),
      },
      { required: ["name"] },
    ),
  },
  { required: ["configMap"] },
);

const drift = struct("What happens when someone else changes an installed object.", {
  mode: choice("Repair (the default) undoes it, Report only records it, and Off does neither.", [
    "Repair",
    "Report",
    "Off",
  ]),
  ignore: listOf(
    "Fields that keep their live value once the object exists.",
    struct("", {
      target,
      paths: listOf(
        "Such as spec.replicas or /spec/replicas. Without paths, all drift of the object is ignored.",
        text(),
      ),
    }),
  ),
});

const DURATION = { pattern: "^(0|(([0-9]+([.][0-9]*)?|[.][0-9]+)(ns|us|µs|ms|s|m|h))+)$" };

const rollout = struct("How a new revision replaces the one that runs.", {
  staged: flag(
    "By default nothing that the old pods cannot live with is written before the new ones are ready. False writes the whole revision at once.",
  ),
  onFailure: choice(
    "RollbackIfDown (the default) holds a failed revision while the old pods serve, and otherwise restores the last good one. Hold never restores it, and Rollback always does.",
    ["RollbackIfDown", "Hold", "Rollback"],
  ),
  timeout: text("How long the pods may take, such as 5m. By default, each workload's own progress deadline.", DURATION),
  stabilizationWindow: text(
    "How long the pods of a new version must be ready, with no restart, before the way back is closed. By default 3m.",
    DURATION,
  ),
  restartOnConfigChange: flag(
    "Also restarts pods when a Secret or ConfigMap that they read, and that the release does not contain, changes.",
  ),
});

const imageMirror = struct(
  "",
  {
    from: text("The start of an image's name, such as registry.k8s.io. An image without a registry is docker.io's."),
    to: text("What replaces it. The rest of the path, the tag and the digest are kept."),
  },
  { required: ["from", "to"] },
);

export const specSchema = struct("The provider to install, and how to change its manifests.", {
  version: text(
    "The release, such as v1.12.0, or a range to follow, such as ~1.12.3. When empty, the newest is chosen once and kept in status.",
  ),
  configSecret: reference(
    "A Secret with the release's variables and the source's credentials. It is watched.",
    "Secret",
  ),
  variables: mapOf("Variables that are no secret, and so are never masked. configSecret wins a clash.", text()),
  fetchConfig,
  additionalManifests: reference(
    "A ConfigMap whose key manifests is appended to the release. It is watched.",
    "ConfigMap",
  ),
  deployment: deploymentSchema,
  manager: managerSchema,
  additionalDeployments: mapOf(
    "Settings for Deployments other than the provider's controller manager, by name.",
    struct("", { deployment: deploymentSchema, manager: managerSchema }),
  ),
  manifestPatches: listOf(
    "RFC 7396 merge patches, applied first. kind must match; apiVersion, name and namespace must if given.",
    text(),
  ),
  patchesFrom: listOf("Lists like patches, kept in ConfigMaps and applied after manifestPatches.", patchSource),
  patches: listOf("Strategic merge patches, RFC 6902 patches and path edits, applied last and in order.", patchEntry),
  imageMirrors: listOf(
    "Registries to pull from instead, applied after the patches. The longest match wins.",
    imageMirror,
  ),
  rollout,
  suspend: flag(
    "Stops writes to the provider's objects. Deleting the Provider still follows deletionPolicy, and Orphan still takes their owner references off.",
  ),
  drift,
  deletionPolicy: choice(
    "DeleteIfUnused (the default) refuses to delete a provider that is in use, and otherwise removes all but CRDs and Namespaces with the Provider. Delete removes them even while it is in use. Orphan leaves everything running.",
    ["Delete", "DeleteIfUnused", "Orphan"],
  ),
  recreate: listOf("Objects that may be deleted and created again when an immutable field changes.", target),
});
