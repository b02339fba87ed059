{{- $name := include "provider-operator.fullname" . }}
{{- $values := default dict .Values.monitoring }}
{{- $on := dict }}
{{- range $key, $value := pick $values "serviceMonitor" "alerts" "dashboard" }}
{{- $_ := set $on $key (and $value (not (include "provider-operator.isOff" $value))) }}
{{- end }}
{{- if $on.serviceMonitor }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-metrics
  namespace: {{ .Release.Namespace | quote }}
  labels:
    app.kubernetes.io/name: {{ $name }}
    app.kubernetes.io/component: metrics
spec:
  selector:
    app.kubernetes.io/name: {{ $name }}
  ports:
    - name: metrics
      port: 8443
      targetPort: metrics
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  {{- include "provider-operator.given" (dict "labels" $values.labels) | indent 2 }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: {{ $name }}
      app.kubernetes.io/component: metrics
  endpoints:
    - port: metrics
      {{- /* Otherwise the operator's namespace would replace each Provider's. */}}
      honorLabels: true
      {{- if or (not .Values.insecureDiagnostics) (include "provider-operator.isOff" .Values.insecureDiagnostics) }}
      scheme: https
      bearerTokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
      tlsConfig:
        insecureSkipVerify: true
      {{- end }}
{{- end }}
{{- if $on.alerts }}
{{- $rules := .Files.Get "monitoring/alerts.yaml" | fromYaml }}
{{- range (first $rules.groups).rules }}
{{- $page := trimPrefix "docs" .annotations.runbook_url }}
{{- $_ := set .annotations "runbook_url" (print (default "docs" $values.docsUrl | trimSuffix "/") $page) }}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  {{- include "provider-operator.given" (dict "labels" $values.labels) | indent 2 }}
spec:
  {{- toYaml $rules | nindent 2 }}
{{- end }}
{{- if $on.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ merge dict (default dict $values.labels) (dict "grafana_dashboard" "1") | toJson }}
data:
  provider-operator.json: {{ .Files.Get "monitoring/dashboard.json" | toJson }}
{{- end }}
