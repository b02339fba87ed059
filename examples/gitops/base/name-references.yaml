# Tells kustomize which fields of a Provider name a Secret or ConfigMap, so that they follow a generator's suffix.
# The generator must have the Provider's namespace. Overlays of this base inherit these rules.
nameReference:
  - kind: Secret
    version: v1
    fieldSpecs:
      - { group: operator.cluster.x-k8s.io, path: spec/configSecret/name }
      - { group: operator.cluster.x-k8s.io, path: spec/fetchConfig/caSecret/name }
  - kind: ConfigMap
    version: v1
    fieldSpecs:
      - { group: operator.cluster.x-k8s.io, path: spec/additionalManifests/name }
      - { group: operator.cluster.x-k8s.io, path: spec/patchesFrom/configMap/name }
