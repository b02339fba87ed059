{{- range $name, $spec := .Values.policies }}
{{- if kindIs "map" $spec }}
---
apiVersion: operator.cluster.x-k8s.io/v1alpha2
kind: ProviderPolicy
metadata:
  name: {{ quote $name }}
  annotations:
    {{- /* A policy is pruned, so that a revert takes it back. It stays with the Providers when their Application goes. */}}
    argocd.argoproj.io/sync-options: Delete=false
    {{- /* In an earlier wave, a policy that is held up would also hold the change of a Provider that frees it. */}}
    argocd.argoproj.io/sync-wave: "2"
spec:
  {{- toYaml $spec | nindent 2 }}
{{- end }}
{{- end }}
