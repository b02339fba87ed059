# "Upstream" is the chart of cluster-api-operator. This chart takes all of its values.

# Providers, by name. Every key goes into the Provider's spec, except these:
#
#   namespace                      by default capi-system for core, and NAME-TYPE-system for the others
#   labels                         the Provider's labels, which a policy can select by
#   createNamespace                true by default
#   enabled                        true by default; false leaves the provider out
#   additionalManifests.manifests  the text for the ConfigMap that additionalManifests names
#
# Any provider implies the core one, and an infrastructure provider implies kubeadm for an empty `bootstrap` or
# `controlPlane`. For example:
#
#   core:
#     cluster-api:
#       version: v1.12.0
#       patches: []
core: {}
bootstrap: {}
controlPlane: {}
infrastructure: {}
ipam: {}
runtimeExtension: {}
addon: {}

# ProviderPolicies, by name. Each value is the policy's spec, and null leaves it out. A change reaches one provider at a
# time. For example:
#
#   policies:
#     company:
#       imageMirrors: [{from: registry.k8s.io, to: mirror.example/k8s}]
policies: {}

# Spec fields for every provider, implied ones too. A provider's own fields are merged over them. Its own
# manifestPatches, patchesFrom, patches and imageMirrors come after those given here.
providerDefaults: {}
# The Secret with every provider's variables. Each of these, when set, wins over a provider's own.
configSecret:
  name: ""
  namespace: ""
# Defaults for infrastructure and IPAM providers; fetchConfig is keyed by provider name.
additionalDeployments: {}
fetchConfig: {}

logLevel: 0
leaderElection:
  enabled: true
  leaseDuration: ""
  renewDeadline: ""
  retryPeriod: ""
  namespace: ""
healthAddr: ":9440"
diagnosticsAddress: ":8443"
insecureDiagnostics: false
# More flags for `provider-operator run`.
extraArgs: []

serviceAccount:
  annotations: {}
rbac:
  # For releases that install kinds which templates/rbac.yaml does not list.
  extraRules: []
  # Has no effect: the operator may always migrate stored objects.
  migration: true
  # The API groups of providers' custom resources, besides those of Cluster API. The operator needs them to migrate
  # stored objects, to take an upgrade back, and to see exactly whether a provider is in use.
  migrationGroups: []

webhook:
  enabled: false
  # Empty: cert-manager issues the certificate. Otherwise the PEM of the authority behind your own Secret
  # <name>-webhook.
  caBundle: ""

# The first two need the CRDs of the Prometheus Operator. See docs/runbooks.md.
monitoring:
  serviceMonitor: false
  alerts: false
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard: false
  # For all three, so that your Prometheus and Grafana select them.
  labels: {}
  # Where your team can read this project's docs folder. The alerts link to their runbooks there.
  docsUrl: ""

image:
  manager:
    registry: ""
    repository: provider-operator
    # By default the chart's appVersion.
    tag: ""
    digest: ""
    pullPolicy: IfNotPresent
env:
  manager: []
resources:
  manager:
    requests:
      cpu: 100m
      memory: 150Mi
    limits:
      memory: 300Mi
containerSecurityContext:
  manager:
    allowPrivilegeEscalation: false
    readOnlyRootFilesystem: true
    capabilities:
      drop: [ALL]
volumeMounts:
  manager: []

replicaCount: 1
strategy: {}
priorityClassName: ""
podDisruptionBudget:
  enabled: false
  # Set at most one. With neither, one pod may be unavailable.
  minAvailable: ""
  maxUnavailable: ""
volumes: []
imagePullSecrets: []
securityContext:
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault
nodeSelector:
  kubernetes.io/os: linux
affinity: {}
tolerations:
  - key: node-role.kubernetes.io/control-plane
    effect: NoSchedule
topologySpreadConstraints: []
podDnsPolicy: ""
podDnsConfig: {}
podLabels: {}
podAnnotations: {}
deploymentLabels: {}
deploymentAnnotations: {}
nameOverride: ""
fullnameOverride: ""
