apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: provider-operator-migration
  labels:
    operator.cluster.x-k8s.io/aggregate-to-operator: "true"
rules:
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions/status]
    verbs: [patch, update]
  - apiGroups:
      - cluster.x-k8s.io
      - addons.cluster.x-k8s.io
      - bootstrap.cluster.x-k8s.io
      - controlplane.cluster.x-k8s.io
      - infrastructure.cluster.x-k8s.io
      - ipam.cluster.x-k8s.io
      - runtime.cluster.x-k8s.io
    resources: ["*"]
    verbs: [get, list, patch, update]
