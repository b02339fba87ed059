# Providers, by name. Besides `namespace` and `createNamespace`, every key goes into the Provider's spec as it is.
# `additionalManifests.manifests` also creates the ConfigMap. Any provider implies the core one, and an
# infrastructure provider implies kubeadm for an empty `bootstrap` or `controlPlane`. For example:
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

# {name, namespace}; used by every provider, in place of its own.
configSecret: {}
# Defaults for infrastructure and IPAM providers; fetchConfig is keyed by provider name.
additionalDeployments: {}
fetchConfig: {}

logLevel: 0
leaderElection:
  enabled: true
  leaseDuration: ""
  renewDeadline: ""
  retryPeriod: ""
healthAddr: ":9440"
diagnosticsAddress: ":8443"
insecureDiagnostics: false
# More flags for `provider-operator run`.
extraArgs: []

rbac:
  # For releases that install kinds which templates/rbac.yaml does not list.
  extraRules: []
  # Lets the operator migrate stored objects when a release drops an API version.
  migration: false
  # API groups that the migration role covers besides those of Cluster API.
  migrationGroups: []

webhook:
  enabled: false
  # Empty: cert-manager issues the certificate. Otherwise the PEM of the authority behind your own Secret
  # <name>-webhook.
  caBundle: ""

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
