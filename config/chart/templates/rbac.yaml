{{- $name := include "provider-operator.fullname" . -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  {{- include "provider-operator.given" (dict "annotations" (.Values.serviceAccount).annotations) | indent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
rules:
  - apiGroups: [operator.cluster.x-k8s.io]
    resources: ["*"]
    verbs: [get, list, watch, patch, update]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  # To check who reads /metrics.
  - apiGroups: [authentication.k8s.io, authorization.k8s.io]
    resources: [tokenreviews, subjectaccessreviews]
    verbs: [create]
  # To say why a rollout is stuck, to tell new pods from old ones, and to try new images in short-lived Pods.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, create, delete, deletecollection]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list]
  - apiGroups: [apps]
    resources: [controllerrevisions, replicasets]
    verbs: [get, list]
  # To leave `replicas` to an autoscaler.
  - apiGroups: [keda.sh]
    resources: [scaledobjects]
    verbs: [get, list]
  # To let a Provider go when its Namespace is being deleted.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
  # To tell whether a provider is in use, to take an upgrade back, and to migrate stored objects. "*" includes the
  # status subresources.
  - apiGroups:
      - cluster.x-k8s.io
      - addons.cluster.x-k8s.io
      - bootstrap.cluster.x-k8s.io
      - controlplane.cluster.x-k8s.io
      - infrastructure.cluster.x-k8s.io
      - ipam.cluster.x-k8s.io
      - runtime.cluster.x-k8s.io
      {{- range .Values.rbac.migrationGroups }}
      - {{ quote . }}
      {{- end }}
    resources: ["*"]
    verbs: [get, list, watch, patch, update]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions/status]
    verbs: [patch, update]
  # What releases install. CRDs are never deleted.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get, list, watch, create, patch, update]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles, clusterroles]
    verbs: [bind, escalate]
  - apiGroups: [""]
    resources: [configmaps, secrets, serviceaccounts, services]
    verbs: [get, list, watch, create, patch, update, delete]
  - apiGroups: [apps]
    resources: [daemonsets, deployments, statefulsets]
    verbs: [get, list, watch, create, patch, update, delete]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles, rolebindings, clusterroles, clusterrolebindings]
    verbs: [get, list, watch, create, patch, update, delete]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    verbs: [get, list, watch, create, patch, update, delete]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    verbs: [get, list, watch, create, patch, update, delete]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [get, list, watch, create, patch, update, delete]
  - apiGroups: [batch]
    resources: [cronjobs, jobs]
    verbs: [get, list, watch, create, patch, update, delete]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [get, list, watch, create, patch, update, delete]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, list, watch, create, patch, update, delete]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [get, list, watch, create, patch, update, delete]
  - apiGroups: [cert-manager.io]
    resources: [certificates, issuers]
    verbs: [get, list, watch, create, patch, update, delete]
  - apiGroups: [clusterctl.cluster.x-k8s.io]
    resources: [providers]
    verbs: [get, list, watch, create, patch, update, delete]
  - apiGroups: [runtime.cluster.x-k8s.io]
    resources: [extensionconfigs]
    verbs: [get, list, watch, create, patch, update, delete]
  {{- with .Values.rbac.extraRules }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
---
# Add permissions by creating a ClusterRole with this label.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-extensions
aggregationRule:
  clusterRoleSelectors:
    - matchLabels:
        operator.cluster.x-k8s.io/aggregate-to-operator: "true"
---
# Bind this to whoever scrapes /metrics.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-metrics-reader
rules:
  - nonResourceURLs: [/metrics]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}-leader-election
  namespace: {{ .Release.Namespace | quote }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $name }}
subjects:
  - kind: ServiceAccount
    name: {{ $name }}
    namespace: {{ .Release.Namespace | quote }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}-extensions
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $name }}-extensions
subjects:
  - kind: ServiceAccount
    name: {{ $name }}
    namespace: {{ .Release.Namespace | quote }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}-leader-election
  namespace: {{ .Release.Namespace | quote }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ $name }}-leader-election
subjects:
  - kind: ServiceAccount
    name: {{ $name }}
    namespace: {{ .Release.Namespace | quote }}
