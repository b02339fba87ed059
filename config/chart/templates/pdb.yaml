{{- if and (.Values.podDisruptionBudget).enabled (not (include "provider-operator.isOff" (.Values.podDisruptionBudget).enabled)) }}
{{- $name := include "provider-operator.fullname" . }}
{{- $budget := omit .Values.podDisruptionBudget "enabled" }}
{{- include "provider-operator.dropEmpty" $budget }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: {{ $name }}
  {{- default (dict "maxUnavailable" 1) $budget | toYaml | nindent 2 }}
{{- end }}
