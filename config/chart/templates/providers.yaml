{{- $kinds := dict "core" "Core" "bootstrap" "Bootstrap" "controlPlane" "ControlPlane" "infrastructure" "Infrastructure" "ipam" "IPAM" "runtimeExtension" "RuntimeExtension" "addon" "Addon" }}

{{- /* The enabled providers, by type and name. */}}
{{- $providers := dict }}
{{- range $type, $_ := $kinds }}
{{- range $name, $given := default dict (get $.Values $type) }}
{{- $given = default dict $given }}
{{- if not (include "provider-operator.isOff" $given.enabled) }}
{{- $_ := set $providers $type (set (default dict (get $providers $type)) $name $given) }}
{{- end }}
{{- end }}
{{- end }}

{{- /* An implied provider has no version. For kubeadm, the operator then takes the core's. */}}
{{- if and $providers (not .Values.core) }}
{{- $_ := set $providers "core" (dict "cluster-api" dict) }}
{{- end }}
{{- range $type := list "bootstrap" "controlPlane" }}
{{- if and $providers.infrastructure (not (get $.Values $type)) }}
{{- $_ := set $providers $type (dict "kubeadm" (dict "namespace" (printf "capi-kubeadm-%s-system" (kebabcase $type)))) }}
{{- end }}
{{- end }}

{{- if and (or $providers .Values.policies) .Release.IsInstall }}
{{- $plurals := list "providerpolicies" }}
{{- range values $kinds }}{{ $plurals = append $plurals (printf "%sproviders" (lower .)) }}{{ end }}
{{- include "provider-operator.waitForCrds" $plurals }}
{{- end }}

{{- /* Helm writes the policies after the Providers, whose first install must wait for them. */}}
{{- $policies := list }}
{{- range $name, $spec := .Values.policies }}{{ if kindIs "map" $spec }}{{ $policies = append $policies $name }}{{ end }}{{ end }}

{{- $created := dict .Release.Namespace true }}
{{- range $type, $byName := $providers }}
{{- range $name, $given := $byName }}
{{- $namespace := default (ternary "capi-system" (printf "%s-%s-system" $name (kebabcase $type)) (eq $type "core")) $given.namespace }}
{{- $spec := dict }}
{{- include "provider-operator.fillSpec" (dict "spec" $spec "given" $given "type" $type "name" $name "values" $.Values) }}
{{- if and (not (include "provider-operator.isOff" $given.createNamespace)) (not (hasKey $created $namespace)) }}
{{- $_ := set $created $namespace true }}
---
apiVersion: v1
kind: Namespace
metadata:
  name: {{ quote $namespace }}
  annotations:
    {{- include "provider-operator.keep" . | nindent 4 }}
    argocd.argoproj.io/sync-wave: "1"
{{- end }}
{{- with ($spec.additionalManifests).manifests }}
{{- $_ := unset $spec.additionalManifests "manifests" }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ required "additionalManifests needs a name" $spec.additionalManifests.name | quote }}
  namespace: {{ default $namespace $spec.additionalManifests.namespace | quote }}
  annotations:
    {{- include "provider-operator.keep" . | nindent 4 }}
    argocd.argoproj.io/sync-wave: "2"
data:
  manifests: {{ toJson . }}
{{- end }}
---
apiVersion: operator.cluster.x-k8s.io/v1alpha2
kind: {{ get $kinds $type }}Provider
metadata:
  name: {{ quote $name }}
  namespace: {{ quote $namespace }}
  {{- with $given.labels }}
  labels:
    {{- range $key, $value := . }}
    {{ quote $key }}: {{ quote $value }}
    {{- end }}
  {{- end }}
  annotations:
    {{- include "provider-operator.keep" . | nindent 4 }}
    argocd.argoproj.io/sync-wave: "2"
    {{- with $policies }}
    operator.cluster.x-k8s.io/after-policies: {{ join "," . | quote }}
    {{- end }}
spec:
  {{- toYaml $spec | nindent 2 }}
{{- end }}
{{- end }}
