// Every code that a diagnostic can have. Users rely on them in `allow` and in scripts, so a code keeps its meaning.
// docs/diagnostics.md is generated from these tables.

type Table = Record<string, readonly [meaning: string, remedy: string]>;

/** The warnings that a run of the patches can give about an entry. */
export const REPORT_CODES = {
  "no-match": ["Selects no object", "Fix the condition that the message names, or add `optional` or `versions`"],
  "empty-target": [
    "Has a `target` field that is empty, and so selects more than it seems to",
    "Fill the field in, or remove it",
  ],
  "no-change": ["Sets what is already there, or removes what is not", "Check the path, or remove the entry"],
  overridden: ["Is undone by a later one", "Remove one of the two, or swap them"],
  "hidden-by-duplicate": [
    "Sets a variable or a flag, but a later one of the same name wins",
    "Change the later one instead",
  ],
  "list-replaced": [
    "Replaces a list, and so drops something of the release's",
    "Append, or use strategic merge. If you mean it, add the element `{$patch: replace}` to a strategic patch.",
  ],
  "map-replaced": [
    "Sets a whole map with `add` or a path edit, and so drops keys of the release's",
    "Set each key by itself. If you mean it, use RFC 6902 `replace`.",
  ],
  "no-image": ["Adds a container without an image", "Fix the container's name"],
  "similar-name": [
    "Adds a container whose name is nearly that of another, or removes something that is there only under a similar name",
    "Fix the name, or choose a more distinct one",
  ],
  "image-version": [
    "Pins the provider's image to another version",
    "Update the tag, or limit the entry with `versions`",
  ],
  "shared-image": ["Gives one image to containers that had different ones", "Target one Deployment by name"],
  "env-order": ["Leaves a `$(NAME)` with no variable of that name before it", "Put `NAME` first"],
  "unknown-gate": [
    "Sets a feature gate that the release's `--feature-gates` does not list. It is a note if the release lists none.",
    "Fix the name. To set a real gate that is not listed, append a second `--feature-gates` in an entry with `allow`.",
  ],
  "unknown-code": ["Allows a code that does not exist", "Fix the code"],
} as const satisfies Table;

/** The other warnings and notes that an entry can allow. */
export const ENTRY_CODES = {
  "stops-matching": ["The entry selects nothing in the new release", "Update it, or split it with `versions`"],
  "stops-changing": ["The entry changes nothing in the new release", "Remove it, or limit it with `versions`"],
  "index-moved": [
    "After an upgrade, a list index points at another element. Only the first 200 operations of an entry are followed.",
    "Select by name, or update the index and guard it with `test`",
  ],
  "differs-from-upstream": [
    "A note that the result is another than upstream's",
    "See [the differences](patching.md#differences-from-upstream)",
  ],
  untargeted: [
    "A note that the entry applies to every object. A `target:` with nothing after it makes this a warning.",
    "Add a target, or `target: {}`",
  ],
  "fragile-null": [
    "A note that the entry holds a `null`, which client-side `kubectl apply` drops. It is a warning once that has happened.",
    "Write the patch as a string, or apply with `--server-side`",
  ],
  setting: [
    "A field outside the patches, or a key of clusterctl's `images`, reaches nothing, is overridden, pins the image to another version, or gives a flag without dashes",
    "Fix or remove it",
  ],
} as const satisfies Table;

export const RENDER_CODES = {
  "image-not-mirrored": [
    "clusterctl's `images` miss an image, or `imageMirrors` reaches none. It is a note when `imageMirrors` leaves only some.",
    "Add a rule to `imageMirrors`",
  ],
  "namespace-not-moved": [
    "An object was moved to the Provider's namespace, but a field of it still names the release's",
    "Patch the field, or put the Provider in the release's namespace",
  ],
  "unknown-field": [
    "The release has a field that its kind lacks, and the field is dropped",
    "Tell the provider's authors",
  ],
  "unused-variable": [
    "The release reads no variable of this name. It is a note unless the name looks misspelt, or credentials stay empty.",
    "Use the names that `provider-operator variables` lists",
  ],
  "variable-clash": [
    "`variables` and the `configSecret` set the same name, and the Secret wins",
    "Remove one of the two",
  ],
  "variable-altered": [
    "YAML [changes a variable's value](validation.md#variables) on the way to its field",
    "Quote or escape the value",
  ],
} as const satisfies Table;

export const REVIEW_CODES = {
  repeated: [
    "A key, a Provider or a policy is given twice, so the first is lost",
    "Join the two, or add the missing `- ` or `---`",
  ],
  "shared-secret": [
    "The Certificates of two Providers write the same Secret",
    "Give each Provider a namespace of its own",
  ],
  downgrade: [
    "A note that the version goes down. Files cannot tell that from a revert, which must pass.",
    "Expect a refusal if the newer version is committed",
  ],
  unverified: [
    "Something could not be checked, such as a value for which a placeholder stands",
    "Run `diff` against the cluster, with the rights that the message names",
  ],
  plan: ["The operator would give this warning when it applies the change", "Follow the message"],
  suspended: [
    "The Provider is suspended, so the diff shows what resuming it would do",
    "Remove `suspend` when it should apply",
  ],
  "missing-right": [
    "The operator's RBAC does not cover what the change needs",
    "Grant the right that the message names",
  ],
  "deletion-policy": [
    "`deletionPolicy` changes. It is a note unless the provider loses protection.",
    "Check that this is meant",
  ],
  "provider-removed": ["A Provider is removed from the files", "Check that this is meant"],
  "namespace-removed": ["A Provider's Namespace is removed from the files", "Keep the Namespace"],
  "crd-removed": ["The CRD of a Provider's kind is removed from the files", "Keep the CRD"],
} as const satisfies Table;

export const ERROR_CODES = {
  "invalid-yaml": ["The file does not parse", "Fix the line that the message names"],
  "invalid-spec": [
    "The Provider or an entry has an unknown key, a wrong type, or a bad expression, range or operation",
    "Fix the field",
  ],
  "patch-failed": [
    "A path does not exist, a `test` fails, a list element lacks its merge key, or a `required` entry matches nothing",
    "Compare the entry with the output of `render`",
  ],
  "invalid-field": [
    "The API server [would refuse](validation.md) the patched object",
    "Fix the step that the message names",
  ],
  "immutable-field": [
    "The change alters a field that the API server does not let change",
    "Undo it, or list the object in `recreate`",
  ],
  "cannot-render": [
    "The release, a variable, a Secret or a ConfigMap is missing, or `deployment` or `manager` cannot be applied",
    "Add what is missing to the files",
  ],
  "bad-upgrade": ["The operator would refuse this step between versions", "Go through a version in between"],
  "contract-mismatch": [
    "The core provider does not take this provider's contract",
    "Choose versions that fit each other",
  ],
  "kubeadm-mismatch": [
    "The two kubeadm providers are at versions that do not fit. It is only a warning where the files cannot tell what runs.",
    "Move them together",
  ],
  "duplicate-provider": ["The same provider is in two namespaces", "Remove one of the two"],
  "shared-object": ["Two Providers render the same object", "Delete or rename it in one of them with a patch"],
} as const satisfies Table;

export type Code = keyof (typeof REPORT_CODES &
  typeof ENTRY_CODES &
  typeof RENDER_CODES &
  typeof REVIEW_CODES &
  typeof ERROR_CODES);
